// The box in which a PartiQL or an SQL statement is typed and run.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { go, hrefWith } from "./router.js";
import { button, onShortcut } from "./widgets.js";

/** Run a statement that only reads, by putting it in the address. */
export function runFromAddress({ draft }, statement) {
  draft.drop();
  go(hrefWith({ statement }));
}

/** `examples` maps a name to a statement. The box starts with the first of them. */
export function statementBox({ route, draft }, examples, onrun) {
  const run = () => onrun(box.value);
  const box = h("textarea.code.statement", {
    id: "statement",
    "aria-label": "Statement",
    spellcheck: "false",
    value: draft.value ?? route.statement ?? Object.values(examples)[0],
    oninput: () => draft.keep(box.value),
    onkeydown: onShortcut(run),
  });

  /** Put `text` in place of what is selected. */
  function insert(text) {
    box.setRangeText(text, box.selectionStart, box.selectionEnd, "end");
    box.focus();
    draft.keep(box.value);
  }

  const starters = Object.entries(examples).map(([name, statement]) => {
    function use() {
      box.select();
      insert(statement);
    }
    return button(name, use, { kind: "quiet" });
  });
  // A write can be over before the second click of a double click.
  const onclick = (event) => event.detail > 1 || run();
  const footer = h(
    "footer",
    null,
    h("span.hint", null, "Start from"),
    starters,
    h("kbd", null, "Ctrl+Enter"),
    button([icon("run"), "Run"], onclick, { kind: "primary", id: "run" }),
  );
  return { insert, element: h("section.card.statement-box", null, box, footer) };
}

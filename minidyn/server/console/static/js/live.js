// Keeps what is shown in step with the server, by asking it again and again.

import { fill, h } from "./dom.js";
import { refresh } from "./router.js";
import { describe, same } from "./schema.js";
import { button, problem } from "./widgets.js";

const LIVE_MILLISECONDS = 700;
const WATCH_MILLISECONDS = 1500;

async function repeat(signal, milliseconds, action) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (signal.aborted) return;
    if (!document.hidden) await action();
  }
}

/** Call `onchange` whenever `read` answers something new. A failure to answer is no news. */
export function watch(signal, known, read, onchange) {
  repeat(signal, WATCH_MILLISECONDS, async () => {
    const latest = await read().catch(() => known);
    if (!signal.aborted && !same(latest, known)) onchange((known = latest));
  });
}

/** Draw the view again once a table or an index that is being built, or deleted, is so no more. */
export function refreshWhenSettled({ api, signal }, table) {
  const pending = ({ sources }) => sources.map((source) => source.pending);
  const read = () => describe(api, table.name).then(pending);
  if (pending(table).some(Boolean)) watch(signal, pending(table), read, () => refresh());
}

/** Pass each answer of `read` to `show`. Resolves, after the first, to the feed's controls. */
export async function feed(signal, read, show) {
  const [status, trouble] = [h("span.live"), h("div.trouble")];
  let [paused, error] = [false, null];
  const pause = button("Pause", () => {
    paused = !paused;
    report();
  });

  function report() {
    const state = paused ? "Paused" : error ? "Disconnected" : "Live";
    fill(status, state).dataset.state = state;
    fill(pause, paused ? "Resume" : "Pause");
  }

  async function update() {
    if (paused) return;
    try {
      const answer = await read();
      if (!paused) show(answer);
      error = null;
      fill(trouble);
    } catch (thrown) {
      // An alert is read out each time that it is drawn.
      if (thrown.message !== error?.message) fill(trouble, problem(thrown));
      error = thrown;
    }
    report();
  }

  await update();
  repeat(signal, LIVE_MILLISECONDS, update);
  return { status, trouble, pause };
}

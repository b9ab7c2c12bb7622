// SQL over all of one owner's tables. It only reads, so a statement runs from the URL.

import { h } from "../dom.js";
import { count, preview, typeOf } from "../format.js";
import { icon } from "../icons.js";
import { pager } from "../pager.js";
import { heading } from "../shell.js";
import { runFromAddress, statementBox } from "../statement-box.js";
import { button, empty, problem, toast } from "../widgets.js";

const ROWS_AT_ONCE = 200;
const DOWNLOADS = { CSV: "csv", JSON: "json" };

/** The relations whose columns are hidden. Outlives the view, which is built afresh at each run. */
const folded = new Set();

export async function sqlView(context) {
  const { api, route, tableNames } = context;
  const title = heading("SQL", "Read-only, and not part of DynamoDB");
  if (!tableNames.length)
    return [title, h("div.page", null, empty("No tables yet", "Each will be a relation here."))];

  const relations = await readRelations(api);
  const [first = ""] = relations.keys();
  const examples = {
    Rows: `SELECT *\nFROM ${first}\nLIMIT 100`,
    Count: `SELECT count(*) AS items\nFROM ${first}`,
  };
  const box = statementBox(context, examples, (statement) => runFromAddress(context, statement));
  const outcome = route.statement
    ? await resultOf(context, route.statement).catch(problem)
    : empty("Ready to run", "Each table is a relation, and so is each of its entity types.");
  const work = h("div.work", null, box.element, outcome);
  return [title, h("div.page", null, h("div.sql", null, catalogue(relations, box.insert), work))];
}

/** A map from each relation's name to its columns, as `{ column, type, note }`. */
async function readRelations(api) {
  const { columns, rows } = await api.sql({});
  const named = (row) => Object.fromEntries(columns.map(({ name }, i) => [name, row[i].S]));
  return Map.groupBy(rows.map(named), ({ relation }) => relation);
}

function catalogue(relations, insert) {
  const name = (text, inserted) => button(text, () => insert(inserted), { kind: "name" });
  const columnRow = ({ column, type, note }) =>
    h(
      "li",
      null,
      name(column, `"${column.replaceAll('"', '""')}"`),
      h("small", null, type),
      note && h("p.hint", null, note),
    );
  const entries = [...relations].map(([relation, columns]) =>
    h(
      "details",
      {
        open: !folded.has(relation),
        ontoggle: ({ target }) => folded[target.open ? "delete" : "add"](relation),
      },
      h("summary", null, name(relation, relation)),
      h("ul", null, columns.map(columnRow)),
    ),
  );
  const header = h("header", null, h("h2", null, "Relations"), h("small", null, "Click to insert"));
  return h(
    "section.card.relations",
    { "aria-label": "Relations" },
    header,
    h("div", null, entries),
  );
}

async function resultOf({ api, place }, query) {
  const { columns, rows } = await api.sql({ query });
  const total = h("h2", null, count(rows.length, "row"));
  const body = h("tbody");
  const cell = (value) => h("td", { "data-type": typeOf(value) }, preview(value));
  const load = async () =>
    body.append(...rows.splice(0, ROWS_AT_ONCE).map((row) => h("tr", null, row.map(cell))));
  await load();

  const names = columns.map(({ name, type }) => h("th", { scope: "col", title: type }, name));
  const downloads = Object.entries(DOWNLOADS).map(([label, format]) =>
    button([icon("download"), label], () => download(api, query, format), {
      "aria-label": `Download ${label}`,
    }),
  );
  const grid = h(
    "table.grid.flat",
    { "aria-label": "Rows" },
    h("thead", null, h("tr", null, names)),
    body,
  );
  return h(
    "section.card.results",
    { "aria-label": "Results" },
    h("header", null, total, h("div.toolbar", null, downloads)),
    h("div.wide", null, grid),
    await pager(place, "Load more", { load, hasMore: () => rows.length > 0 }),
  );
}

async function download(api, query, format) {
  try {
    const { text } = await api.sql({ query, format });
    const url = URL.createObjectURL(new Blob([text]));
    h("a", { href: url, download: `results.${format}` }).click();
    URL.revokeObjectURL(url);
  } catch (error) {
    toast(`Nothing was downloaded. ${error.message}`);
  }
}

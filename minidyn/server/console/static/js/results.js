// What a Query, Scan or statement returned, against what it read and cost.

import { fill, h } from "./dom.js";
import { count, number } from "./format.js";
import { Grid } from "./grid.js";
import { pager } from "./pager.js";
import { empty, meter, stat } from "./widgets.js";

// A page may hold tens of thousands of small items: more than a browser lays out in comfort.
const ROWS_AT_ONCE = 200;

/** `readNext` takes a page and resolves to the one that follows it. */
export async function results(place, source, firstPage, readNext) {
  const grid = new Grid(source, firstPage.Source?.hasTrueKeys);
  const [summary, notice] = [h("dl.stats"), h("div")];
  const totals = { returned: 0, blank: 0, read: 0, units: 0, requests: 0 };
  let page, waiting;
  const unfinished = () => Boolean(page.LastEvaluatedKey ?? page.NextToken);

  function take(next) {
    [page, waiting] = [next, next.rows.filter(({ item }) => Object.keys(item).length)];
    totals.blank += page.rows.length - waiting.length;
    totals.returned += page.Items.length;
    totals.read += page.ScannedCount;
    totals.units += page.ConsumedCapacity?.CapacityUnits ?? 0;
    totals.requests += 1;
    draw();
  }

  function draw() {
    grid.add(waiting.splice(0, ROWS_AT_ONCE));
    fill(summary, figures(totals));
    fill(notice, totals.returned ? blanks(totals) : nothing(totals.read, unfinished()));
  }

  take(firstPage);
  const more = await pager(place, "Load more", {
    load: async () => (waiting.length ? draw() : take(await readNext(page))),
    hasMore: () => waiting.length > 0 || unfinished(),
  });
  const header = h("header", null, summary, grid.legend);
  return h("section.card.results", { "aria-label": "Results" }, header, grid.element, notice, more);
}

function figures({ returned, read, units, requests }) {
  return [
    stat("Items returned", number(returned)),
    stat("Items read", number(read)),
    stat("Capacity used", count(units, "read unit")),
    requests > 1 && stat("Requests", number(requests)),
    read > returned &&
      stat("Discarded by the filter", [
        `${number((100 * (read - returned)) / read)}%`,
        meter(1 - returned / read),
      ]),
  ];
}

function blanks({ blank, returned }) {
  const which =
    blank < returned ? `${number(blank)} of the ${count(returned, "item")}` : "Every item";
  const advice = "Names must match exactly, in case too. An index holds only what it projects.";
  return blank > 0 && empty(`${which} came back with none of the projected attributes`, advice);
}

function nothing(read, unfinished) {
  if (!read)
    return empty("No items", "There was nothing to read. Keys must match exactly, in case too.");
  const advice = `The filter discarded the ${count(read, "item")} read. A filter runs after the limit, and compares types too.`;
  return empty(unfinished ? "No matches yet" : "No matches", advice);
}

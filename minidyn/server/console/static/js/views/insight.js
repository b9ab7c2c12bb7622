// How items and traffic spread over partition keys, the advice, and the cost estimate.

import { h } from "../dom.js";
import { bytes, contentOf, count, number, spelt } from "../format.js";
import { go, href, hrefWith } from "../router.js";
import { sourceOf } from "../schema.js";
import { sourceLinks } from "../shell.js";
import { card, labelled, select, stat } from "../widgets.js";

const TIMES_A_MONTH = { second: 730 * 3600, minute: 730 * 60, hour: 730, day: 730 / 24, month: 1 };

export async function insightView({ api, table, route }) {
  const source = sourceOf(table, route.index);
  const every = Object.hasOwn(TIMES_A_MONTH, route.every) ? route.every : "minute";
  const asked = { table: table.name, index: source.index ?? "", per_month: TIMES_A_MONTH[every] };
  const { collections, traffic, advice, cost } = await api.get("insight", asked);
  return h(
    "div.page",
    null,
    h("div.toolbar", null, sourceLinks(source, "insight")),
    h("div.pair", null, itemsChart(source, collections), trafficChart(source, traffic)),
    h("div.pair", null, adviceCard(table, advice), estimate(cost, every)),
  );
}

/** Horizontal bars. Each is `{ key, parts, text }`, and its parts are stacked. */
function chart(source, bars) {
  const longest = Math.max(...bars.map(({ parts }) => parts.reduce((a, b) => a + b)));
  const rows = bars.map(({ key, parts, text }) => {
    const label = key?.map(spelt).join(" · ");
    const link =
      key &&
      href({
        view: "items",
        table: source.table.name,
        index: source.index,
        partition: JSON.stringify(key.map(contentOf)),
      });
    const bar = h(
      "span.bar",
      { "aria-hidden": "true" },
      parts.map((part) => h("span", { "--share": part / longest })),
    );
    return h(
      "li",
      null,
      key ? h("a", { href: link }, label) : h("i", null, "not stored"),
      bar,
      h("span", null, text),
    );
  });
  return h("ol.chart", null, rows);
}

const caption = (...text) => h("p.hint.caption", null, text);

function itemsChart(source, { largest, keys, items }) {
  const bars = largest.map(({ key, items: size }) => ({ key, parts: [size], text: number(size) }));
  const scope = items < source.count ? `The first ${count(items, "item")}` : count(items, "item");
  const shown = largest.length < keys ? `; these are the ${largest.length} largest` : "";
  return card(
    "Items per partition key",
    caption(items ? `${scope} under ${count(keys, "key")}${shown}.` : "No items yet."),
    chart(source, bars),
  );
}

function trafficChart(source, { busiest, is_estimate: isEstimate }) {
  const bars = busiest.map(({ key, read_units: read, write_units: write }) => ({
    key: key && source.partition.map(({ name }) => key[name]),
    parts: [read, write],
    text: `${number(read)} + ${number(write)}`,
  }));
  const legend = [
    h("span.swatch", null, "Read units"),
    " + ",
    h("span.swatch.write", null, "write units"),
    " that the application spent on each key.",
  ];
  return card(
    "Traffic per partition key",
    caption(bars.length ? legend : "The application has not read or written by key here yet."),
    isEstimate &&
      caption(
        "This is an estimate, and may be too low: with so many keys, only the busiest are counted throughout.",
      ),
    chart(source, bars),
  );
}

function adviceCard(table, { findings, examined }) {
  const own = findings.filter((finding) => finding.table === table.name);
  const others = [...new Set(findings.map((finding) => finding.table))].filter(
    (name) => name !== table.name,
  );
  const links = others.map((name, i) => [
    i > 0 && ", ",
    h("a", { href: href({ view: "insight", table: name }) }, name),
  ]);
  return card(
    "Advice",
    h(
      "ul.findings",
      null,
      own.map(({ rule, message }) =>
        h("li", null, h("span.tag", null, rule), h("p", null, message)),
      ),
    ),
    !own.length && caption("Nothing to advise, going by this table's items and the calls so far."),
    table.base.count > examined &&
      caption(
        `This goes by all calls, but only the first ${number(examined)} items of the table and of each index.`,
      ),
    links.length > 0 && caption("There is advice for ", links, "."),
  );
}

function dollars(price) {
  if (price > 0 && price < 0.01) return "under $0.01";
  return price.toLocaleString("en", { style: "currency", currency: "USD" });
}

function estimate(cost, every) {
  const periods = Object.keys(TIMES_A_MONTH).map((period) => [period, `every ${period}`]);
  const pace = labelled(
    "If the calls so far repeat",
    select(periods, every, (period) => go(hrefWith({ every: period })), { id: "every" }),
  );
  const prices = [
    stat("On demand", dollars(cost.on_demand)),
    stat("Or provisioned", dollars(cost.provisioned)),
    stat("Plus storage", dollars(cost.storage)),
  ];
  const basis = `For all tables: ${count(cost.read_units, "read unit")} and ${count(cost.write_units, "write unit")} so far, and ${bytes(cost.stored_bytes)} of billed storage.`;
  return card(
    "Monthly cost estimate",
    h(
      "div.cost",
      null,
      pace,
      h("dl.stats", null, prices),
      h("p.hint", null, `${basis} Provisioned assumes an even load. Prices: ${cost.prices}.`),
    ),
  );
}

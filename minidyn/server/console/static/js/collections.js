// Reads item collections a page at a time, at a cost that does not grow with the table.
//
// A Scan returns each collection whole and in sort order, but may stop inside one. That one is
// topped up by a Query. If it goes on still, the Scan resumes after its last item, so that one
// huge collection does not bury the rest; its block can be read further on its own.

import { contentOf } from "./format.js";
import { buildRequest } from "./expressions.js";
import { attribute, pick, same } from "./schema.js";

const PAGE_ITEMS = 100;
const TOP_UP_ITEMS = 20;

/** The partition key of an item, as the text of each of its attributes. */
export const partitionOf = (source, item) =>
  source.partition.map(({ name }) => contentOf(attribute(item, name)));

const startKey = (source, item) => pick(item, [...source.keys, ...source.table.base.keys]);

/** The items that a Scan meets next after this one. Several, as others may have written some. */
export async function readFollowers(api, source, item) {
  const from = { Limit: PAGE_ITEMS, ExclusiveStartKey: startKey(source, item) };
  return (await api.call("Scan", { ...source.target, ...from })).Items;
}

export function readCollection(api, source, partition, options) {
  const { request } = buildRequest(source, { partition });
  return api.page("query", { ...request, Limit: PAGE_ITEMS, ...options });
}

/** `unfinished` is the key at which the last collection was left; `next`, where others begin. */
export async function readCollections(api, source, start) {
  const page = await api.page("scan", {
    ...source.target,
    Limit: PAGE_ITEMS,
    ExclusiveStartKey: start,
  });
  if (!page.LastEvaluatedKey) return { rows: page.rows };

  const partition = partitionOf(source, page.LastEvaluatedKey);
  const keyOf = (item) => startKey(source, item);
  const end = await readCollection(api, source, partition, { Limit: 1, ScanIndexForward: false });
  const last = keyOf(end.Items[0] ?? page.LastEvaluatedKey);
  // Not only a saving: without a sort key, DynamoDB refuses a Query that has a start key.
  const isWhole = same(last, keyOf(page.LastEvaluatedKey));
  const topUp = { Limit: TOP_UP_ITEMS, ExclusiveStartKey: page.LastEvaluatedKey };
  const [rest, beyond] = await Promise.all([
    isWhole ? { rows: [] } : readCollection(api, source, partition, topUp),
    api.call("Scan", { ...source.target, Limit: 1, ExclusiveStartKey: last }),
  ]);
  return {
    rows: [...page.rows, ...rest.rows],
    unfinished: rest.LastEvaluatedKey,
    next: beyond.Count ? last : undefined,
  };
}

/** The row of the item with this key, as `source` projects it. Undefined if there is none. */
export async function readRow(api, source, key) {
  const { base } = source.table;
  const sort = base.sort.map(({ name }) => ({ operator: "=", values: [contentOf(key[name])] }));
  const { request } = buildRequest(base, { partition: partitionOf(base, key), sort });
  const [row] = (await api.page("query", request)).rows;
  const { ProjectionType: type = "ALL", NonKeyAttributes: others = [] } = source.projection ?? {};
  if (!row || type === "ALL") return row;
  const names = [...source.keys, ...base.keys].map(({ name }) => name).concat(others);
  const projected = Object.entries(row.item).filter(([name]) => names.includes(name));
  return { ...row, item: Object.fromEntries(projected) };
}

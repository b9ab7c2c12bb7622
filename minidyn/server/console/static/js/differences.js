// How one item differs from another, down to the members of its maps and lists.

import { pathOf } from "./expressions.js";
import { attribute, same } from "./schema.js";

/** `[{ path, before, after }]`. Either value is undefined where that item has none. */
export function differences(before, after, parent = "") {
  const names = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...names].flatMap((name) => {
    const path = Array.isArray(before)
      ? `${parent}[${name}]`
      : parent + (parent && ".") + pathOf(name);
    const [old, next] = [attribute(before, name), attribute(after, name)];
    if (old?.M && next?.M) return differences(old.M, next.M, path);
    if (old?.L && next?.L) return differences(old.L, next.L, path);
    return same(old, next) ? [] : [{ path, before: old, after: next }];
  });
}

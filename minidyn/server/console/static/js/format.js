// Counts, sizes and stored values as short text. A stored number is only ever a string here.

const PREVIEW_LENGTH = 200;
const BYTE_UNITS = ["B", "KB", "MB", "GB"];

export const TYPE_NAMES = { S: "String", N: "Number", B: "Binary", BOOL: "Boolean", NULL: "Null" };

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), BYTE_UNITS.length - 1);
  return `${number(size / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

export const typeOf = (value) => Object.keys(value)[0];

export const contentOf = (value) => Object.values(value)[0];

export const clockTime = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");

/** A value in full. A key is never cut, since any part of it may be what tells it apart. */
export const spelt = (value) => value.S || inline(value);

/** `PK = "USER#1", SK = 7` */
export const keyInWords = (key) =>
  Object.entries(key)
    .map(([name, value]) => `${name} = ${inline(value)}`)
    .join(", ");

export const clip = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

/** An attribute value on one line, cut to a length that is cheap to lay out. */
export const preview = (value) => clip(spelt(value), PREVIEW_LENGTH);

export function inline(value) {
  const [type, content] = [typeOf(value), contentOf(value)];
  if (type === "S") return JSON.stringify(content);
  if (type === "NULL") return "null";
  if (type === "L") return `[${content.map(inline).join(", ")}]`;
  if (type === "M") {
    return `{${Object.entries(content)
      .map(([name, each]) => `${name}: ${inline(each)}`)
      .join(", ")}}`;
  }
  if (Array.isArray(content))
    return `«${content.map((each) => inline({ [type[0]]: each })).join(", ")}»`;
  return String(content);
}

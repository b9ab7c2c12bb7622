// Hints for the commonest slips in PartiQL, for which DynamoDB gives no reason or an obscure one.

const QUOTED_AND_COMMENTS = /'(?:[^']|'')*'|"(?:[^"]|"")*"|--[^\r\n]*|\/\*.*?\*\//gs;

// Each pattern is looked for outside quotes and comments.
const SLIPS = [
  [/[‘’“”]/, () => `Replace the curly quotes with straight ones: 'text' and "name".`],
  [/['"]/, ([quote]) => `A quote (${quote}) is left open. To have one inside quotes, double it.`],
  [
    /#(\w+)/,
    ([, name]) =>
      `PartiQL has no #placeholders. Write a name in double quotes, as in "${name}", and text in single quotes.`,
  ],
  [
    /[=<>]\s*:\w+/,
    () => "PartiQL has no :placeholders. Write the value itself, as in 'text' or 7.",
  ],
  [
    /\b(?:from|into|update)\s+(?:\w*\s*\.)?(\w+-[\w-]*)/i,
    ([, name]) => `A table or index name with a dash needs double quotes: "${name}".`,
  ],
];

export function hintFor(statement) {
  const bare = statement.replace(QUOTED_AND_COMMENTS, " _");
  const [pattern, hint] = SLIPS.find(([each]) => each.test(bare)) ?? [];
  return hint?.(bare.match(pattern));
}

// The colour of each entity type. The server says which type an item has.

const HUES = [268, 165, 60, 345, 225, 130, 25, 305, 195, 95];

// Handed out in order of first sight, and kept, so that a type has one colour in every view.
const huesByTable = new Map();

export function hueOf(table, entityName) {
  if (!huesByTable.has(table.name)) huesByTable.set(table.name, new Map());
  const hues = huesByTable.get(table.name);
  if (!hues.has(entityName)) hues.set(entityName, HUES[hues.size % HUES.length]);
  return hues.get(entityName);
}

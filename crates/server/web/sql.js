// Names and values, spelled for a filter.

const KEYWORDS = /^(and|or|not|in|between|i?like|escape|is|null|true|false|any)$/i;

/** @param {string} name */
export const sqlName = (name) =>
  /^[a-z_]\w*$/i.test(name) && !KEYWORDS.test(name) ? name : `"${name.replaceAll('"', '""')}"`;

/** @param {string} text */
export const sqlText = (text) => `'${text.replaceAll("'", "''")}'`;

/** Both conditions. AND binds before OR, so a filter with an OR gets brackets. @param {string} filter @param {string} added */
export function sqlBoth(filter, added) {
  let outside = filter.replace(/'[^']*'|"[^"]*"/g, "");
  while (/\([^()]*\)/.test(outside)) outside = outside.replace(/\([^()]*\)/g, " ");
  if (!filter) return added;
  return /\bor\b/i.test(outside) ? `(${filter}) AND ${added}` : `${filter} AND ${added}`;
}

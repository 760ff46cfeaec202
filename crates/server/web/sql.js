// Names and values, spelled for a filter.

const KEYWORDS = /^(and|or|not|in|between|i?like|escape|is|null|true|false|any)$/i;

/** @param {string} name */
export const sqlName = (name) =>
  /^[a-z_]\w*$/i.test(name) && !KEYWORDS.test(name) ? name : `"${name.replaceAll('"', '""')}"`;

/** @param {string} text */
export const sqlText = (text) => `'${text.replaceAll("'", "''")}'`;

/** @param {string} name @param {string} text */
export const sqlContains = (name, text) => `${sqlName(name)} ILIKE ${sqlText(`%${text.replace(/[\\%_]/g, "\\$&")}%`)}`;

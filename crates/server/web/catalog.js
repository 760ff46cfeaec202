// Which fields to show, and as what. Names may say nothing (`column_2`), so a sample of values decides.

import { call, pathOf } from "./api.js";

/** @typedef {import("./api.js").Item} Item */
/** @typedef {import("./model.js").Field & {values: any[]}} SampledField */

const SAMPLE_SIZE = 60;
const MAX_LABELS = 2;
const MAX_LABEL_LENGTH = 60;
/** The likeliest first. */
const TITLE_NAMES = [/title$/i, /name$/i, /description$/i];
export const PICTURE_URL = /^(https?:\/\/|data:image\/)/i;
const PICTURE_FILE = /\.(jpe?g|png|gif|webp|avif|svg)([?#].*)?$/i;
const PICTURE_HINT = /image|img|picture|photo|thumb|poster|cover/i;

export const catalog = {
  /** @type {SampledField[]} */
  fields: [],
  /** @type {SampledField | undefined} */
  title: undefined,
  /** @type {SampledField | undefined} */
  picture: undefined,
  /** @type {SampledField[]} What stands under a title. */
  details: [],
  /** @type {Item | undefined} */
  mostPopular: undefined,
};

/** @param {SampledField} field @param {(value: any) => boolean} test */
const mostly = (field, test) => 2 * field.values.filter(test).length > field.values.length;

/** @param {SampledField} field */
const isAddress = (field) => mostly(field, (value) => PICTURE_URL.test(value) || PICTURE_FILE.test(value));

/** @param {import("./model.js").Field[]} fields */
export async function studyCatalog(fields) {
  /** @type {Item[]} */
  const sample = (await call("lookup", { body: { limit: SAMPLE_SIZE } })).items;
  catalog.mostPopular = sample[0];
  catalog.fields = fields.map((field) => ({
    ...field,
    values: sample.map((item) => item.fields?.[field.name]).filter((value) => value != null),
  }));
  const filled = catalog.fields.filter((field) => field.values.length);
  const prose = filled.filter((field) => !isAddress(field));
  catalog.picture = pictureField(filled.filter(isAddress));
  catalog.title = titleField(prose.filter((field) => field.type === "text"));
  catalog.details = detailFields(
    prose.filter((field) => field !== catalog.title),
    sample,
  );
}

/** A link to a product's page is an address too, so it is the last resort. @param {SampledField[]} addresses */
function pictureField(addresses) {
  return (
    addresses.find((field) => mostly(field, (value) => /^data:/i.test(value) || PICTURE_FILE.test(value))) ??
    addresses.find((field) => PICTURE_HINT.test(field.name)) ??
    addresses[0]
  );
}

/** @param {SampledField[]} texts */
function titleField(texts) {
  const distinct = texts.filter((field) => 2 * new Set(field.values).size > field.values.length);
  /** @param {SampledField[]} fields */
  const byName = (fields) => TITLE_NAMES.flatMap((name) => fields.filter((field) => name.test(field.name)))[0];
  return byName(distinct) ?? distinct[0] ?? byName(texts);
}

/**
 * A few short labels that do not repeat the title, and one number.
 * @param {SampledField[]} fields @param {Item[]} sample
 */
function detailFields(fields, sample) {
  const labels = fields
    .filter((field) => field.type === "text" || field.type === "list")
    .filter((field) => mostly(field, (value) => String(value).length <= MAX_LABEL_LENGTH))
    .filter((field) => !sample.every((item) => titleOf(item).includes(item.fields?.[field.name] ?? "")));
  const numbers = fields.filter((field) => field.type === "number");
  const number = numbers.find((field) => /price/i.test(field.name)) ?? numbers[0];
  return [...labels.slice(0, MAX_LABELS), ...(number ? [number] : [])];
}

/** The names to ask for with each item. */
export const shownFields = () =>
  [catalog.title, ...catalog.details, catalog.picture].flatMap((field) => (field ? [field.name] : []));

/** @param {Item} item @param {SampledField | undefined} field */
export const fieldValue = (item, field) => (field && item.fields?.[field.name]) ?? null;

/** @param {Item} item @returns {string} */
export const titleOf = (item) => fieldValue(item, catalog.title) ?? `Item ${item.item_id}`;

/** @param {Item} item */
export function detailsOf(item) {
  const parts = catalog.details.flatMap((field) => {
    const value = fieldValue(item, field);
    if (value === null) return [];
    return field.type === "number" ? `${field.name}\u00a0${value}` : [value].flat().join(", ");
  });
  return parts.join(" · ");
}

/**
 * The item with its fields, or as it was if they cannot be had.
 * @template {Item} T @param {T} item @param {AbortSignal} signal @returns {Promise<T>}
 */
export async function withFields(item, signal) {
  if (!catalog.fields.length) return item;
  return call(pathOf("items", item.item_id), { signal }).then(
    (fields) => ({ ...item, fields }),
    () => item,
  );
}

// What a scenario would show. The server records nothing of it.

import { ApiError, call } from "../api.js";
import { catalog, shownFields } from "../catalog.js";
import { state } from "../state.js";

/** Reads a box of JSON. @param {string} text @param {string} label @returns {Record<string, any>} */
export function parseObject(text, label) {
  let value;
  try {
    value = JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new ApiError(422, `${label}: this is not valid JSON. ${/** @type {Error} */ (error).message}`);
  }
  if (value?.constructor !== Object) throw new ApiError(422, `${label}: this must be a JSON object, in braces.`);
  return value;
}

/** The item that the previewed page is about. */
export const previewedItem = () => state.item || String(catalog.mostPopular?.item_id ?? "");

/**
 * @param {import("./saved.js").Scenario} scenario
 * @param {{overrides?: Record<string, any>, text?: string, signal: AbortSignal}} options
 * @returns {Promise<import("../api.js").List>}
 */
export function fetchPreview(scenario, { overrides = {}, text, signal }) {
  const hasOwnItems = Boolean(overrides.item_ids ?? scenario.item_ids);
  const body = {
    scenario,
    overrides: { ...overrides, fields: shownFields() },
    user_id: state.user || undefined,
    item_ids: hasOwnItems && !state.item ? undefined : [previewedItem()],
    text: text || undefined,
  };
  return call("preview", { body, signal });
}

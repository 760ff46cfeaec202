// Calls to the server. Paths are relative, so the page also works under a proxy's prefix.

import { askForKey, currentKey } from "./keys.js";

/**
 * @typedef {{item_id: string | number, fields?: Record<string, any>}} Item
 * @typedef {Item & {contribution: number}} Reason
 * @typedef {Item & {score: number, explanation?: {because: Reason[]}}} Recommendation
 * @typedef {{recommendations: Recommendation[], source: string}} List
 * @typedef {{name: string, type: "number" | "boolean" | "date" | "text" | "list"}} Field
 * @typedef {object} Model
 * @property {string} version
 * @property {number} users
 * @property {number} items
 * @property {Field[]} fields
 * @property {{explicit: boolean, event_weights: Record<string, number>}} settings
 * @property {{values: "counts" | "ratings"}} calibration
 * @property {{spaces: {name: string, width: number}[]} | null} [content] Set if the catalogue has embeddings.
 * @property {Record<string, {text?: string[], image?: string}>} [encoders] By column, with the fields that each read.
 * @property {import("./quality.js").Quality | null} quality
 */

export class ApiError extends Error {
  /** @param {number} status 0 if there was no reply. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {object} [body] Makes it a POST. @returns {Promise<Response>} */
export async function request(path, body) {
  const key = currentKey();
  const headers = new Headers();
  if (body) headers.set("Content-Type", "application/json");
  if (key) headers.set("Authorization", `Bearer ${key}`);
  const reply = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) }).catch(() => {
    throw new ApiError(0, "The server does not answer.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && (key !== currentKey() || (await askForKey()))) return request(path, body);
  const problem = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, problem.detail ?? `The server answered ${reply.status}.`);
}

/** @param {string} path @param {object} [body] */
export const call = async (path, body) => (await request(path, body)).json();

/** @param {object} options @returns {Promise<Item[]>} */
export const popularItems = async (options) => (await call("predict", { history: [], ...options })).recommendations;

/** @param {Item} item */
export const itemPath = (item) => `items/${encodeURIComponent(item.item_id)}`;

// What the server has, read again whenever it comes back, gets another version, or is given another key.

import { ApiError, call, connection } from "./api.js";
import { studyCatalog } from "./catalog.js";
import { byId, counted } from "./dom.js";
import { addressHasUser, announce, go } from "./state.js";

/**
 * @typedef {{name: string, type: "number" | "boolean" | "date" | "text" | "list"}} Field
 * @typedef {object} Model
 * @property {string} version
 * @property {number} users
 * @property {number} items
 * @property {Field[]} fields
 * @property {{event_weights: Record<string, number>, event_classes: Record<string, string>}} settings
 * @property {{values: "counts" | "ratings"}} calibration
 * @property {object | null} [content] Set if the catalogue has embeddings.
 * @property {Record<string, {provider?: string, text?: string[], image?: string}>} [encoders] By column.
 * @property {import("./quality.js").Quality | null} quality
 */

const POLL_MS = 2000;

/** Watchers run only once it is filled in. */
export const server = {
  model: /** @type {Model} */ ({}),
  isAdmin: false,
  /** @type {string[]} Empty without the admin key. */
  sampleUsers: [],
};

let isDown = false;
let readings = 0;

function showConnection() {
  const waiting = connection.slowRequests > 0 ? "Waiting for the server…" : "";
  byId("connection").textContent = isDown ? "The server does not answer. The page carries on when it does." : waiting;
}

/** @returns {Promise<string[] | null>} Null without the admin key. */
async function fetchSampleUsers() {
  try {
    return (await call("users")).user_ids;
  } catch (error) {
    if (error instanceof ApiError && error.status === 403) return null;
    throw error;
  }
}

export async function readModel() {
  const reading = ++readings;
  try {
    /** @type {Model} */
    const model = await call("model");
    const [sample] = await Promise.all([fetchSampleUsers(), studyCatalog(model.fields)]);
    if (reading !== readings) return;
    Object.assign(server, { model, isAdmin: sample !== null, sampleUsers: sample ?? [] });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // No reply and no key have notices of their own.
    if (error.status !== 0 && error.status !== 401) byId("page-error").textContent = error.message;
    isDown ||= error.status >= 500;
    return;
  }
  const { users, items, version } = server.model;
  byId("model-summary").textContent = `${counted(users, "user")} · ${counted(items, "item")} · version ${version}`;
  byId("page-error").textContent = "";
  byId("locked").hidden = true;
  byId("views").hidden = false;
  if (!addressHasUser()) go({ user: server.sampleUsers[0] ?? "" }, { replace: true });
  announce(["model"]);
}

async function poll() {
  const ready = document.hidden ? null : await call("ready", { isQuiet: true }).catch(() => null);
  const isOtherVersion = server.model.version && ready?.model_version !== server.model.version;
  if (ready && (isDown || isOtherVersion)) {
    isDown = false;
    showConnection();
    await readModel();
  }
  setTimeout(poll, POLL_MS);
}

export function followServer() {
  connection.addEventListener("waiting", showConnection);
  connection.addEventListener("down", () => {
    isDown = true;
    showConnection();
  });
  setTimeout(poll, POLL_MS);
  readModel();
}

// The key that the server may ask for. One is kept only after the server has accepted it.

import { ApiError, call, connection, currentKey, keepKey } from "./api.js";
import { byId } from "./dom.js";
import { readModel } from "./model.js";

/** @param {string} [problem] */
export function askForKey(problem = "") {
  byId("key-error").textContent = problem;
  byId("key").value = "";
  if (!byId("key-dialog").open) byId("key-dialog").showModal();
}

/** @param {SubmitEvent} event */
async function tryKey(event) {
  event.preventDefault();
  const key = byId("key").value.trim();
  try {
    await call("model", { key });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    byId("key-error").textContent = error.status === 401 ? "The server did not accept that key." : error.message;
    byId("key").select();
    return;
  }
  keepKey(key);
  byId("key").value = "";
  byId("key-dialog").close();
  byId("change-key").hidden = false;
  await readModel();
}

function lock() {
  if (!byId("locked").hidden) return;
  byId("locked").hidden = false;
  byId("views").hidden = true;
  askForKey(currentKey() ? "The server no longer accepts the key that was given." : "");
}

export function startKeys() {
  connection.addEventListener("locked", lock);
  byId("change-key").hidden = !currentKey();
  for (const id of ["change-key", "enter-key", "enter-admin-key"]) byId(id).onclick = () => askForKey();
  byId("key-form").onsubmit = tryKey;
  byId("cancel-key").onclick = () => byId("key-dialog").close();
}

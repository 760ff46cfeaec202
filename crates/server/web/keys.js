// The key that the server may ask for.

import { byId } from "./dom.js";

const STORAGE_NAME = "alsike-key";

/** @type {Promise<boolean> | null} Shared by requests that are refused together, and kept once declined. */
let question = null;

export const currentKey = () => sessionStorage.getItem(STORAGE_NAME) ?? "";

/** Resolves to whether a key was given. */
export function askForKey() {
  question ??= showDialog(currentKey() ? "The server did not accept that key." : "").then((isGiven) => {
    if (isGiven) question = null;
    return isGiven;
  });
  return question;
}

/** @param {string} problem @returns {Promise<boolean>} */
async function showDialog(problem) {
  const dialog = byId("key-dialog");
  byId("key-error").textContent = problem;
  byId("change-key").hidden = false;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  const isGiven = dialog.returnValue === "use";
  if (isGiven) sessionStorage.setItem(STORAGE_NAME, byId("key").value.trim());
  byId("key").value = "";
  return isGiven;
}

export function startKeys() {
  byId("change-key").hidden = !currentKey();
  byId("change-key").onclick = async () => (await showDialog("")) && location.reload();
}

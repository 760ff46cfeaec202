// What the page says and asks about a write, in a place that is always on screen.

import { ApiError } from "./api.js";
import { byId, element } from "./dom.js";

const NOTICE_MS = 8000;

let timer = 0;

/** @param {string} className @param {...(Node | string)} content */
function show(className, ...content) {
  clearTimeout(timer);
  const onclick = () => byId("notice").replaceChildren();
  const close = element("button", { className: "small", ariaLabel: "Close the message", onclick }, "×");
  byId("notice").replaceChildren(element("div", { className }, ...content, close));
}

/** @param {string} text */
export function confirmDone(text) {
  show("done", element("span", {}, text));
  timer = setTimeout(() => byId("notice").replaceChildren(), NOTICE_MS);
}

/** It stays until it is closed. @param {string} text @param {() => unknown} [retry] */
export function warn(text, retry) {
  const again = retry ? [element("button", { className: "small", onclick: retry }, "Send again")] : [];
  show("error", element("span", {}, text), ...again);
}

/** Resolves to whether the person agrees. @param {string} question @param {string} action @returns {Promise<boolean>} */
export function ask(question, action) {
  /** @type {HTMLDialogElement} */
  const dialog = byId("question-dialog");
  byId("question").textContent = question;
  byId("agree").textContent = action;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

let isWriting = false;

/**
 * Makes one write at a time, and says how it went. Resolves to whether it was confirmed.
 * @param {() => Promise<unknown>} work It must be harmless to repeat.
 * @param {string} done
 */
export async function write(work, done) {
  if (isWriting) return false;
  isWriting = true;
  try {
    await work();
    confirmDone(done);
    return true;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const unknown = "The change may have been stored, and it is safe to make it again";
    warn(`${error.isRefusal ? "Nothing was changed" : unknown}: ${error.message}`);
    return false;
  } finally {
    isWriting = false;
  }
}

// Ties a box or a menu to a key of the state, in both directions.

import { afterTyping, byId } from "./dom.js";
import { go, state, watch } from "./state.js";

/** @typedef {import("./state.js").State} State */

/**
 * Gives a function that applies what has been typed at once.
 * @param {string} id
 * @param {Exclude<keyof State, "basket">} key
 * @param {Partial<State>} [also] What changes with it.
 */
export function bindBox(id, key, also = {}) {
  /** @type {HTMLInputElement} */
  const box = byId(id);
  let shown = state[key];
  const apply = (again = false) => {
    later.cancel();
    const typed = box.value.trim();
    if (again || typed !== state[key]) go({ ...also, [key]: typed }, { typedIn: id, again });
  };
  const later = afterTyping(apply);
  box.addEventListener("input", later);
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    apply(true);
  });
  watch([key], () => {
    // When only the model is new, what is being typed stays.
    const isBeingTyped = shown === state[key] && document.activeElement === box;
    if (!isBeingTyped && box.value.trim() !== state[key]) box.value = state[key];
    shown = state[key];
  });
  return () => apply();
}

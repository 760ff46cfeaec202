// Shows how a list differs from the one before it.

import { counted, element } from "./dom.js";

/** @typedef {import("./api.js").Item} Item */

/**
 * Puts a badge on each card that is new or has moved, and returns a summary.
 * @param {Item[]} before @param {Item[]} after @param {HTMLElement[]} cards Those of `after`.
 */
export function showChanges(before, after, cards) {
  let entered = 0;
  let moved = 0;
  after.forEach((item, place) => {
    const earlier = before.findIndex((other) => other.item_id === item.item_id);
    if (earlier === place) return;
    const step = earlier > place ? ["up", `▲ ${earlier - place}`] : ["down", `▼ ${place - earlier}`];
    const [kind, text] = earlier < 0 ? ["new", "New"] : step;
    cards[place].append(element("span", { className: `change ${kind}` }, text));
    if (earlier < 0) entered += 1;
    else moved += 1;
  });
  return entered + moved ? `The list has ${counted(entered, "new item")}, and ${moved} moved` : "The order is the same";
}

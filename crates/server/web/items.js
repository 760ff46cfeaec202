// How an item looks: as a row in a side panel, or as a card in a list.

import { detailsOf, titleOf } from "./catalog.js";
import { element } from "./dom.js";
import { link } from "./links.js";
import { eventButton } from "./live.js";
import { confirmDone } from "./notices.js";
import { picture } from "./pictures.js";
import { go, state } from "./state.js";

/** @typedef {import("./api.js").Item} Item */

/** @param {Item} item @param {...Node} more */
function text(item, ...more) {
  const title = `${titleOf(item)}\nId ${item.item_id}. Click for similar items.`;
  const name = link({ tab: "lists", item: String(item.item_id) }, { className: "title", title }, titleOf(item));
  return element("div", { className: "text" }, name, element("p", { className: "details" }, detailsOf(item)), ...more);
}

/** @param {Item} item @param {string} className @param {...Node} content */
function listItem(item, className, ...content) {
  const node = element("li", { className }, picture(item), ...content);
  node.dataset.id = String(item.item_id);
  return node;
}

/** @param {Item} item */
function addToBasket(item) {
  const id = String(item.item_id);
  if (state.basket.includes(id)) return confirmDone(`${titleOf(item)} is in the basket already.`);
  const cause = `Added ${titleOf(item)} to the basket`;
  confirmDone(`${cause}.`);
  go({ basket: [id, ...state.basket], item: "" }, { cause });
}

/** @param {Item} item */
export function actions(item) {
  const ariaLabel = `Basket: add ${titleOf(item)}`;
  const add = element("button", { className: "small add", ariaLabel, onclick: () => addToBasket(item) }, "+ Basket");
  return element("div", { className: "actions" }, add, eventButton(item));
}

/** @param {Item} item @param {{note?: string, ending?: Node}} [parts] */
export function row(item, { note = "", ending } = {}) {
  return listItem(item, "row", text(item, element("p", { className: "past" }, note)), ...(ending ? [ending] : []));
}

/** @param {import("./api.js").Reason[]} because */
function reasons(because) {
  const lines = because
    .filter((reason) => reason.contribution > 0)
    .map((reason) => {
      const title = `${titleOf(reason)} adds ${reason.contribution.toPrecision(2)} to the score`;
      return element("li", { title }, picture(reason), element("span", {}, titleOf(reason)));
    });
  return lines.length ? [element("div", { className: "reasons" }, "Because of", element("ul", {}, ...lines))] : [];
}

/** @param {import("./api.js").Recommendation} item @param {...Node} ending */
export function card(item, ...ending) {
  const score = element("span", { className: "score", title: "Score" }, item.score.toPrecision(3));
  const marks = [item.pinned && "Pinned", item.filled && "Fill"].flatMap((mark) =>
    mark ? [element("span", { className: "change" }, mark)] : [],
  );
  return listItem(item, "card", score, ...marks, text(item), ...reasons(item.explanation?.because ?? []), ...ending);
}

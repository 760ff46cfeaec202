// How an item looks: as a row in a side panel, or as a card in the list.

import { detailsOf, titleOf } from "./catalog.js";
import { element } from "./dom.js";
import { eventButton } from "./live.js";
import { picture } from "./pictures.js";
import { state, update } from "./state.js";

/** @typedef {import("./api.js").Item} Item */

/** @param {Item} item */
function titleButton(item) {
  const onclick = () => update({ focus: { item, kind: state.focus?.kind ?? "taste" } });
  const title = `${titleOf(item)}\nId ${item.item_id}. Click for similar items.`;
  return element("button", { className: "title", title, onclick }, element("span", {}, titleOf(item)));
}

/** @param {Item} item */
function addToBasket(item) {
  if (state.basket.some((other) => other.item_id === item.item_id)) return;
  update({ basket: [item, ...state.basket], focus: null }, `Added ${titleOf(item)} to the basket`);
}

/** @param {Item} item */
export function actions(item) {
  const ariaLabel = `Add ${titleOf(item)} to the basket`;
  const add = element("button", { className: "small add", ariaLabel, onclick: () => addToBasket(item) }, "+ Basket");
  return element("div", { className: "actions" }, add, eventButton(item));
}

/** @param {Item} item @param {...Node} ending */
export function row(item, ...ending) {
  const details = element("p", { className: "details", title: detailsOf(item) }, detailsOf(item));
  const text = element("div", { className: "text" }, titleButton(item), details);
  return element("li", { className: "row" }, picture(item), text, ...ending);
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

/** @param {import("./api.js").Recommendation} item */
export function card(item) {
  return element(
    "li",
    { className: "card" },
    picture(item),
    element("span", { className: "score", title: "Score" }, item.score.toPrecision(3)),
    element("div", { className: "text" }, titleButton(item), element("p", { className: "details" }, detailsOf(item))),
    ...reasons(item.explanation?.because ?? []),
    actions(item),
  );
}

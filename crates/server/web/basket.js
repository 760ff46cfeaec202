// Items that travel with each request as `history`.

import { titleOf } from "./catalog.js";
import { byId, element } from "./dom.js";
import { row } from "./items.js";
import { state, update, watch } from "./state.js";

/** @param {import("./api.js").Item} item */
function removeButton(item) {
  const onclick = () => update({ basket: state.basket.filter((other) => other !== item) }, `Removed ${titleOf(item)}`);
  return element("button", { className: "small", ariaLabel: `Remove ${titleOf(item)}`, onclick }, "×");
}

export function startBasket() {
  byId("empty-basket").onclick = () => update({ basket: [] });
  watch(["basket"], () => {
    byId("basket").replaceChildren(...state.basket.map((item) => row(item, removeButton(item))));
    byId("basket-note").hidden = state.basket.length > 0;
    byId("empty-basket").hidden = state.basket.length === 0;
  });
}

// Items that travel with each request as `history`.

import { loader } from "./api.js";
import { titleOf, withFields } from "./catalog.js";
import { byId, element } from "./dom.js";
import { row } from "./items.js";
import { go, state, watch } from "./state.js";

/** @param {import("./api.js").Item} item */
function basketRow(item) {
  const onclick = () =>
    go({ basket: state.basket.filter((id) => id !== item.item_id) }, { cause: `Removed ${titleOf(item)}` });
  const ariaLabel = `Remove ${titleOf(item)}`;
  return row(item, { ending: element("button", { className: "small", ariaLabel, onclick }, "×") });
}

export function startBasket() {
  const load = loader(byId("basket"), () => {});
  byId("empty-basket").onclick = () => go({ basket: [] });
  watch(["basket"], () => {
    byId("basket-note").hidden = state.basket.length > 0;
    byId("empty-basket").hidden = state.basket.length === 0;
    return load(
      (signal) => Promise.all(state.basket.map((item_id) => withFields({ item_id }, signal))),
      (items) => byId("basket").replaceChildren(...items.map(basketRow)),
    );
  });
}

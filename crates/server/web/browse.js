// The whole catalogue by popularity, with a search of titles and ids.

import { call, loader } from "./api.js";
import { bindBox } from "./boxes.js";
import { catalog } from "./catalog.js";
import { byId } from "./dom.js";
import { actions, row } from "./items.js";
import { state, watch } from "./state.js";

/** @typedef {import("./api.js").Item & {available: boolean, in_model: boolean}} FoundItem */

const PAGE_SIZE = 20;

const load = loader(byId("browse"), (error) => byId("browse-note").replaceChildren(error.message));

/** @param {FoundItem} item */
function foundRow(item) {
  const unranked = item.in_model ? "" : "No events yet, so in no list";
  return row(item, { note: item.available ? unranked : "Out of stock", ending: actions(item) });
}

/** @param {number} offset */
function showFrom(offset) {
  const body = { text: state.find, title_field: catalog.title?.name, limit: PAGE_SIZE, offset };
  byId("more-items").onclick = null;
  /** @param {{items: FoundItem[]}} found */
  const show = ({ items }) => {
    const list = byId("browse");
    if (offset === 0) list.replaceChildren();
    list.append(...items.map(foundRow));
    byId("browse-note").textContent = list.children.length ? "" : "No item matches.";
    byId("more-items").hidden = items.length < PAGE_SIZE;
    byId("more-items").onclick = () => showFrom(offset + PAGE_SIZE);
  };
  return load((signal) => call("lookup", { body, signal }), show);
}

export function startBrowsing() {
  bindBox("search", "find");
  watch(["find"], () => {
    byId("search").placeholder = catalog.title ? "Search titles and ids" : "Search ids";
    return showFrom(0);
  });
}

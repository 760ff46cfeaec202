// The catalogue by popularity, with a search of titles.

import { popularItems } from "./api.js";
import { catalog, shownFields } from "./catalog.js";
import { afterTyping, byId, latestOnly } from "./dom.js";
import { actions, row } from "./items.js";
import { sqlContains, sqlText } from "./sql.js";

const PAGE_SIZE = 20;

const load = latestOnly((error) => (byId("browse-note").textContent = error.message));

/** Every word must be in the title, unless the text is an id. @param {string} text */
function searchFilter(text) {
  const words = text.split(/\s+/).map((word) => sqlContains(catalog.title?.name ?? "item_id", word));
  return `item_id = ${sqlText(text)} OR ${words.join(" AND ")}`;
}

/** @param {number} offset */
function showFrom(offset) {
  const text = byId("search").value.trim();
  const filter = text ? searchFilter(text) : undefined;
  load(popularItems({ num_recommendations: PAGE_SIZE, offset, filter, fields: shownFields() }), (items) => {
    const list = byId("browse");
    if (offset === 0) list.replaceChildren();
    list.append(...items.map((item) => row(item, actions(item))));
    byId("browse-note").textContent = list.children.length ? "" : "No item matches.";
    byId("more-items").hidden = items.length < PAGE_SIZE;
  });
}

export function startBrowsing() {
  const search = afterTyping(() => showFrom(0));
  byId("search").placeholder = catalog.title ? "Search titles" : "Search ids";
  byId("search").oninput = () => {
    byId("more-items").hidden = true;
    search();
  };
  byId("more-items").onclick = () => showFrom(byId("browse").children.length);
  showFrom(0);
}

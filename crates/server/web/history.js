// What the chosen user has done, a page at a time.

import { call } from "./api.js";
import { withFields } from "./catalog.js";
import { byId, counted, element, latestOnly } from "./dom.js";
import { row } from "./items.js";
import { state, watch } from "./state.js";

/** @typedef {import("./api.js").Item & {value: number, timestamp?: string}} PastItem */

const PAGE_SIZE = 20;
const NEEDS_ADMIN = "Histories need the admin key. Lists work without it.";
/** @type {Record<number, string>} */
const NOTES = { 401: NEEDS_ADMIN, 403: NEEDS_ADMIN, 404: "This user has no events yet." };

let areRatings = false;

const load = latestOnly((error) => showNothing(NOTES[error.status] ?? error.message));

/** @param {string} note */
function showNothing(note) {
  byId("history").replaceChildren();
  byId("history-count").textContent = "";
  byId("history-note").textContent = note;
  byId("more-history").hidden = true;
}

/** @param {PastItem} item */
function pastRow(item) {
  const value = `${areRatings ? "★" : "×"} ${Number(item.value.toFixed(2))}`;
  const title = areRatings ? "The latest rating" : "The weighted total of the events";
  const date = item.timestamp?.slice(0, 10) ?? "";
  return row(item, element("p", { className: "past" }, element("b", { title }, value), date));
}

/** @param {Promise<PastItem[]>} wholeHistory @param {number} offset */
function showFrom(wholeHistory, offset) {
  const end = offset + PAGE_SIZE;
  const fetchPage = async () => {
    const all = await wholeHistory;
    return { count: all.length, page: await Promise.all(all.slice(offset, end).map(withFields)) };
  };
  byId("more-history").onclick = null;
  return load(fetchPage(), ({ count, page }) => {
    if (offset === 0) showNothing("");
    byId("history").append(...page.map(pastRow));
    byId("history-count").textContent = counted(count, "item");
    byId("more-history").hidden = end >= count;
    byId("more-history").onclick = () => showFrom(wholeHistory, end);
  });
}

/** @returns {Promise<PastItem[]>} */
const fetchHistory = async () => (state.user ? (await call(`users/${encodeURIComponent(state.user)}`)).history : []);

/** @param {import("./api.js").Model} model */
export function startHistory(model) {
  areRatings = model.calibration.values === "ratings";
  watch(["user", "eventsSent"], () => showFrom(fetchHistory(), 0));
}

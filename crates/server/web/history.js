// What the chosen user has done, a page at a time.

import { ApiError, call, loader, pathOf } from "./api.js";
import { withFields } from "./catalog.js";
import { byId, counted } from "./dom.js";
import { row } from "./items.js";
import { server } from "./model.js";
import { state, watch } from "./state.js";

/** @typedef {import("./api.js").Item & {value: number, timestamp?: string, types?: string[]}} PastItem */
/** @typedef {{history: PastItem[], events?: {item_id: string | number, event?: string}[]}} History */

const PAGE_SIZE = 20;
/** @type {Record<number, string>} */
const NOTES = { 403: "Histories need the admin key. Lists work without it.", 404: "This user has no events yet." };
const PAST_TENSES = new Map([
  ["view", "viewed"],
  ["click", "clicked"],
  ["cart", "put in the cart"],
  ["like", "liked"],
  ["purchase", "bought"],
  ["return", "returned"],
  ["dislike", "disliked"],
]);

const load = loader(byId("history"), (error) => showNothing(NOTES[error.status] ?? error.message));

/** @param {string} note */
function showNothing(note) {
  byId("history").replaceChildren();
  byId("history-count").textContent = "";
  byId("history-note").textContent = note;
  byId("more-history").hidden = true;
}

/** @param {string} type Empty for events with none. @param {number} count 0 if it is not known. */
function happened(type, count) {
  if (!type) return count ? counted(count, "event") : "in the history";
  const verb = PAST_TENSES.get(type.toLowerCase()) ?? `“${type}”`;
  return count < 2 ? verb : `${verb} ${count === 2 ? "twice" : `${count} times`}`;
}

/** Such as "viewed twice, bought". @param {PastItem} item @param {History} whole */
function story(item, { events = [] }) {
  if (server.model.calibration.values === "ratings") return `rated ${Number(item.value.toFixed(2))}`;
  const own = events.filter((event) => event.item_id === item.item_id).map(({ event }) => event ?? "");
  const types = own.length ? [...new Set(own)] : (item.types ?? [""]);
  return types.map((type) => happened(type, own.filter((other) => other === type).length)).join(", ");
}

/** @param {(signal: AbortSignal) => Promise<History>} fetchWhole @param {number} offset */
function showFrom(fetchWhole, offset) {
  const end = offset + PAGE_SIZE;
  byId("more-history").onclick = null;
  /** @param {AbortSignal} signal */
  const fetchPage = async (signal) => {
    const whole = await fetchWhole(signal);
    return { whole, page: await Promise.all(whole.history.slice(offset, end).map((item) => withFields(item, signal))) };
  };
  return load(fetchPage, ({ whole, page }) => {
    const note = (/** @type {PastItem} */ item) => [item.timestamp?.slice(0, 10), story(item, whole)].filter(Boolean);
    if (offset === 0) showNothing("");
    byId("history").append(...page.map((item) => row(item, { note: note(item).join(" · ") })));
    byId("history-count").textContent = counted(whole.history.length, "item");
    byId("more-history").hidden = end >= whole.history.length;
    byId("more-history").onclick = () => showFrom(async () => whole, end);
  });
}

/** @param {AbortSignal} signal @returns {Promise<History>} */
async function fetchHistory(signal) {
  if (!server.isAdmin) throw new ApiError(403, NOTES[403]);
  return state.user ? call(pathOf("users", state.user), { signal }) : { history: [] };
}

export function startHistory() {
  watch(["user", "events"], () => showFrom(fetchHistory, 0));
}

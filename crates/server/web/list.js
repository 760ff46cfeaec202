// The list in the middle: recommendations, or the neighbours of one item.

import { call } from "./api.js";
import { catalog, shownFields } from "./catalog.js";
import { showChanges } from "./changes.js";
import { showCurl } from "./curl.js";
import { byId, latestOnly } from "./dom.js";
import { actions, card, row } from "./items.js";
import { state, update, watch } from "./state.js";

const LENGTH = 12;
const REASONS = 2;
const KINDS = /** @type {const} */ (["taste", "together"]);
/** @type {Record<string, string>} */
const SOURCES = {
  personal: "from this user's history",
  history: "from the basket",
  popular: "popular items, with nothing else to go by",
  taste: "liked by the same kind of people",
  together: "liked by the very same people",
};

/** @type {import("./api.js").Item[] | null} The recommendations on show, if any are. */
let shown = null;

const load = latestOnly((error) => {
  shown = null;
  showProblem(error.message);
  byId("list-note").textContent = "";
});

/** @param {string} message */
function showProblem(message) {
  byId("list-error").textContent = message;
  byId("filter").ariaInvalid = String(message.startsWith("filter"));
  byId("recommendations").classList.toggle("stale", message !== "");
}

function question() {
  const { user, basket, focus, options } = state;
  const common = { num_recommendations: LENGTH, ...options };
  if (focus) return { path: "similar", body: { item_ids: [focus.item.item_id], kind: focus.kind, ...common } };
  const history = user && !basket.length ? undefined : basket.map((item) => item.item_id);
  return { path: "predict", body: { user_id: user || undefined, history, ...common, explain: REASONS } };
}

function heading() {
  if (state.focus) return state.focus.kind === "taste" ? "Similar items" : "Bought together";
  return state.user ? `Recommended for user ${state.user}` : "Recommended for a new visitor";
}

/** @param {import("./api.js").List} list @param {string} [cause] */
function show({ recommendations, source }, cause) {
  const { focus, basket } = state;
  const cards = recommendations.map(card);
  showProblem("");
  byId("list-title").textContent = heading();
  const addition = !focus && source === "personal" && basket.length ? " and the basket" : "";
  byId("list-source").textContent = (SOURCES[focus && source !== "popular" ? focus.kind : source] ?? source) + addition;
  byId("recommendations").replaceChildren(...cards);
  const change = cause && shown && showChanges(shown, recommendations, cards);
  const notes = [cause, change, cards.length ? "" : "No item qualifies"];
  byId("list-note").textContent = notes.flatMap((note) => (note ? `${note}.` : [])).join(" ");
  shown = focus ? null : recommendations;
}

/** @param {string} [cause] */
function refresh(cause) {
  const { path, body } = question();
  // Titles suit a terminal; pictures would flood it.
  showCurl(path, { ...body, fields: catalog.title && [catalog.title.name] });
  return load(call(path, { ...body, fields: shownFields() }), (list) => show(list, cause));
}

function showFocus() {
  const { focus } = state;
  byId("focus").hidden = !focus;
  if (!focus) return;
  byId("focus-item").replaceChildren(row(focus.item, actions(focus.item)));
  for (const kind of KINDS) byId(`kind-${kind}`).ariaPressed = String(kind === focus.kind);
  byId("focus").scrollIntoView({ block: "nearest" });
}

export function startList() {
  for (const kind of KINDS) {
    byId(`kind-${kind}`).onclick = () => update({ focus: state.focus && { ...state.focus, kind } });
  }
  byId("leave-focus").onclick = () => update({ focus: null });
  watch(["focus"], showFocus);
  watch(["user", "basket", "focus", "options", "eventsSent"], refresh);
}

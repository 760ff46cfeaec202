// The list in the middle: recommendations, a search's results, or the neighbours of one item.

import { call } from "./api.js";
import { catalog, shownFields } from "./catalog.js";
import { showChanges } from "./changes.js";
import { showCurl } from "./curl.js";
import { byId, latestOnly } from "./dom.js";
import { actions, card, row } from "./items.js";
import { state, update, watch } from "./state.js";

const LENGTH = 12;
const REASONS = 2;
const KINDS = /** @type {const} */ (["taste", "together", "content"]);
const KIND_HEADINGS = { taste: "Similar items", together: "Bought together", content: "Similar in content" };
/** @type {Record<string, string>} */
const SOURCES = {
  personal: "from this user's history",
  history: "from the basket",
  popular: "popular items, with nothing else to go by",
  taste: "liked by the same kind of people",
  together: "liked by the very same people",
  content: "by what the catalogue says of them",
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
  const { user, basket, focus, query, options } = state;
  const common = { num_recommendations: LENGTH, ...options };
  if (focus) return { path: "similar", body: { item_ids: [focus.item.item_id], kind: focus.kind, ...common } };
  if (query) {
    return { path: "search", body: { text: query.text, user_id: user || undefined, ...common }, picture: query };
  }
  const history = user && !basket.length ? undefined : basket.map((item) => item.item_id);
  return { path: "predict", body: { user_id: user || undefined, history, ...common, explain: REASONS } };
}

function heading() {
  const { user, focus, query } = state;
  if (focus) return KIND_HEADINGS[focus.kind];
  if (query) return query.text ? `Results for “${query.text}”` : `Items like ${query.fileName}`;
  return user ? `Recommended for user ${user}` : "Recommended for a new visitor";
}

/** @param {string} source */
function describe(source) {
  const { user, basket, focus, query } = state;
  if (focus) return SOURCES[source === "popular" ? source : focus.kind];
  if (query) return SOURCES.content + (user ? `, and the taste of user ${user}` : "");
  return (SOURCES[source] ?? source) + (source === "personal" && basket.length ? " and the basket" : "");
}

/** @param {import("./api.js").List} list @param {string} [cause] */
function show({ recommendations, source }, cause) {
  const cards = recommendations.map(card);
  showProblem("");
  byId("list-title").textContent = heading();
  byId("list-source").textContent = describe(source);
  byId("recommendations").replaceChildren(...cards);
  const change = cause && shown && showChanges(shown, recommendations, cards);
  const notes = [cause, change, cards.length ? "" : "No item qualifies"];
  byId("list-note").textContent = notes.flatMap((note) => (note ? `${note}.` : [])).join(" ");
  shown = state.focus || state.query ? null : recommendations;
}

/** @param {string} [cause] */
function refresh(cause) {
  const { path, body, picture } = question();
  // Titles suit a terminal; pictures would flood it.
  showCurl(path, { ...body, fields: catalog.title && [catalog.title.name] }, picture?.fileName);
  return load(call(path, { ...body, image: picture?.image, fields: shownFields() }), (list) => show(list, cause));
}

function showFocus() {
  const { focus } = state;
  byId("focus").hidden = !focus;
  if (!focus) return;
  byId("focus-item").replaceChildren(row(focus.item, actions(focus.item)));
  byId("leave-focus").textContent = state.query ? "Back to the search" : "Back to recommendations";
  for (const kind of KINDS) byId(`kind-${kind}`).ariaPressed = String(kind === focus.kind);
  byId("focus").scrollIntoView({ block: "nearest" });
}

/** @param {import("./api.js").Model} model */
export function startList(model) {
  byId("kind-content").hidden = !model.content;
  for (const kind of KINDS) {
    byId(`kind-${kind}`).onclick = () => update({ focus: state.focus && { ...state.focus, kind } });
  }
  byId("leave-focus").onclick = () => update({ focus: null });
  watch(["focus"], showFocus);
  watch(["user", "basket", "focus", "query", "options", "eventsSent"], refresh);
}

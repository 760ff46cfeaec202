// The list in the middle: recommendations, a search's results, or the neighbours of one item.

import { ApiError, call, loader } from "./api.js";
import { catalog, shownFields, withFields } from "./catalog.js";
import { showChanges } from "./changes.js";
import { showCurl } from "./curl.js";
import { byId } from "./dom.js";
import { actions, card, row } from "./items.js";
import { server } from "./model.js";
import { chosenOptions } from "./options.js";
import { showProblem } from "./problems.js";
import { chosenPicture, fieldsMatchedByLetters, sharesLetters } from "./search.js";
import { go, state, watch } from "./state.js";

const LENGTH = 12;
const REASONS = 2;
/** @type {Record<string, string>} */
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

const load = loader(byId("recommendations"), (error) => {
  shown = null;
  // The cards that remain are those of the last list, which may be another user's.
  if (byId("list-title").textContent !== heading()) byId("recommendations").replaceChildren();
  byId("list-title").textContent = heading();
  byId("list-source").textContent = "";
  byId("list-note").textContent = "";
  explain(error.message);
});
const loadItem = loader(byId("focus-item"), () => {});

/** @param {string} message */
const explain = (message) => showProblem(byId("list-error"), byId("filter"), message, (filter) => go({ filter }));

const isSearch = () => !state.item && Boolean(state.search || state.picture);

function question() {
  const { user, basket, item, kind, search } = state;
  const common = { num_recommendations: LENGTH, ...chosenOptions() };
  if (item) return { path: "similar", body: { item_ids: [item], kind, ...common } };
  const user_id = user || undefined;
  if (isSearch()) {
    // Someone who searches for a thing expects to find it, even if they have it.
    return {
      path: "search",
      body: { text: search || undefined, user_id, include_seen: user ? true : undefined, ...common },
    };
  }
  const history = user && !basket.length ? undefined : basket;
  return { path: "predict", body: { user_id, history, ...common, explain: REASONS } };
}

function heading() {
  const { user, item, kind, search, picture } = state;
  if (item) return KIND_HEADINGS[kind];
  if (isSearch()) return search ? `Results for “${search}”` : `Items like ${picture}`;
  return user ? `Recommended for user ${user}` : "Recommended for a new visitor";
}

/** @param {string} source */
function describe(source) {
  const { user, basket, item, kind } = state;
  if (item) return SOURCES[source === "popular" ? source : kind];
  if (!isSearch())
    return (SOURCES[source] ?? source) + (source === "personal" && basket.length ? " and the basket" : "");
  const basis = fieldsMatchedByLetters() ? "by shared letters, not meaning" : SOURCES.content;
  return basis + (user ? `, and the taste of user ${user}` : "");
}

function noGoodMatch() {
  const fields = fieldsMatchedByLetters()?.join(" and ");
  return `Nothing matches “${state.search}” well. The demo compares letters with each item's ${fields}; searching by meaning needs a model from alsike enrich`;
}

/** @param {import("./api.js").List} list @param {string} [cause] */
function show({ recommendations, source, hint, unknown_items }, cause) {
  const isChance =
    isSearch() && fieldsMatchedByLetters() && recommendations.length && !recommendations.some(sharesLetters);
  const cards = isChance ? [] : recommendations.map((item) => card(item, actions(item)));
  const isPersonal = !state.item && !isSearch();
  explain(hint ?? "");
  byId("list-title").textContent = heading();
  byId("list-source").textContent = describe(source);
  byId("recommendations").replaceChildren(...cards);
  const notes = [
    cause,
    cause && isPersonal && shown && showChanges(shown, recommendations, cards),
    unknown_items?.length && `The model has no events of item ${unknown_items.join(", ")}, and so ignores it`,
    isChance && noGoodMatch(),
    !recommendations.length && "No item qualifies",
  ];
  byId("list-note").textContent = notes.flatMap((note) => (note ? `${note}.` : [])).join(" ");
  shown = isPersonal ? recommendations : null;
}

/** @param {string} [cause] */
function refresh(cause) {
  const { path, body } = question();
  const pictureFile = isSearch() && !state.search ? state.picture : undefined;
  const image = pictureFile && chosenPicture();
  // Titles suit a terminal; pictures would flood it.
  showCurl(path, { ...body, fields: catalog.title && [catalog.title.name] }, pictureFile);
  /** @param {AbortSignal} signal */
  const fetchList = async (signal) => {
    if (pictureFile && !image)
      throw new ApiError(422, `An address cannot hold a picture. Choose ${pictureFile} again.`);
    return call(path, { body: { ...body, image, fields: shownFields() }, signal });
  };
  return load(fetchList, (list) => show(list, cause));
}

function showItem() {
  byId("focus").hidden = !state.item;
  if (!state.item) return;
  byId("leave-focus").textContent = state.search || state.picture ? "Back to the search" : "Back to recommendations";
  byId("list-title").scrollIntoView({ block: "nearest" });
  return loadItem(
    (signal) => withFields({ item_id: state.item }, signal),
    (item) => byId("focus-item").replaceChildren(row(item, { ending: actions(item) })),
  );
}

export function startList() {
  const kinds = Object.keys(KIND_HEADINGS);
  for (const kind of kinds) byId(`kind-${kind}`).onclick = () => go({ kind });
  byId("leave-focus").onclick = () => go({ item: "" });
  watch(["kind"], () => {
    byId("kind-content").hidden = !server.model.content;
    for (const kind of kinds) byId(`kind-${kind}`).ariaPressed = String(kind === state.kind);
  });
  watch(["item"], showItem);
  watch(
    ["user", "basket", "item", "kind", "search", "picture", "filter", "diversity", "per", "most", "events"],
    refresh,
  );
}

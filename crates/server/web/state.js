// The page's one state. It is held in the address, so Back works and a link opens the same view.
// Panels talk to each other only by changing it, or by announcing news from the server.

const DEFAULTS = {
  /** `lists`, `scenarios` or `experiments`. */
  tab: "lists",
  /** Empty for a new visitor. */
  user: "",
  /** @type {string[]} */
  basket: [],
  /** The item whose neighbours are listed, and their kind. */
  item: "",
  kind: "taste",
  /** What is searched for: a text, or the name of a picture file. */
  search: "",
  picture: "",
  filter: "",
  diversity: "0",
  /** At most `most` items may share a value of the field `per`. */
  per: "",
  most: "2",
  /** What is looked up in the catalogue. */
  find: "",
  /** The one that is open. Empty for the form that makes a new one. */
  scenario: "",
  experiment: "",
};

/** @typedef {typeof DEFAULTS} State */
/** @typedef {keyof State | "model" | "events" | "storefront"} Topic */
/** @typedef {(cause?: string) => unknown} Watcher */

const KEYS = /** @type {(keyof State)[]} */ (Object.keys(DEFAULTS));
const CHOICES = { tab: ["lists", "scenarios", "experiments"], kind: ["taste", "together", "content"] };

const addressParameters = () => new URLSearchParams(location.hash.slice(1));

export const addressHasUser = () => addressParameters().has("user");

/** @returns {State} */
function fromAddress() {
  const parameters = addressParameters();
  const read = { ...DEFAULTS, basket: [...new Set(parameters.getAll("basket"))] };
  for (const key of KEYS) if (key !== "basket") read[key] = parameters.get(key) ?? DEFAULTS[key];
  for (const key of /** @type {const} */ (["tab", "kind"])) {
    if (!CHOICES[key].includes(read[key])) read[key] = DEFAULTS[key];
  }
  return read;
}

export const state = fromAddress();

/** The address of the present view with some changes. @param {Partial<State>} changes */
export function addressOf(changes) {
  const view = { ...state, ...changes };
  // An address with no user opens on a sample user, so a visitor is written out too.
  const written = KEYS.filter((key) => key === "user" || view[key] !== DEFAULTS[key]);
  return `#${new URLSearchParams(written.flatMap((key) => [view[key]].flat().map((value) => [key, value])))}`;
}

/** @type {{topics: Topic[], watcher: Watcher}[]} */
const watchers = [];
let hasModel = false;

/** Each watcher also runs when a model has been read, and none runs before. @param {Topic[]} topics @param {Watcher} watcher */
export function watch(topics, watcher) {
  watchers.push({ topics: [...topics, "model"], watcher });
}

/**
 * Resolves once the panels have caught up.
 * @param {Topic[]} news
 * @param {string} [cause] What the person did, if the list should show what that changed.
 */
export function announce(news, cause) {
  hasModel ||= news.includes("model");
  const concerned = watchers.filter(({ topics }) => hasModel && topics.some((topic) => news.includes(topic)));
  return Promise.all(concerned.map(({ watcher }) => watcher(cause)));
}

/** Gives the keys that changed. */
function followAddress() {
  const before = { ...state };
  Object.assign(state, fromAddress());
  return KEYS.filter((key) => JSON.stringify(before[key]) !== JSON.stringify(state[key]));
}

/**
 * @typedef {object} Step
 * @property {string} [cause] As for `announce`.
 * @property {string} [typedIn] A box. All that is typed in it in a row is one step for Back.
 * @property {boolean} [replace] Makes no step for Back.
 * @property {boolean} [again] Reloads what depends on the changes even if they change nothing.
 */

/** @param {Partial<State>} changes @param {Step} [step] */
export function go(changes, { cause, typedIn, replace, again } = {}) {
  const address = addressOf(changes);
  if (replace || (typedIn && history.state?.typedIn === typedIn)) history.replaceState(history.state, "", address);
  else if (address !== addressOf({})) history.pushState({ typedIn }, "", address);
  const changed = followAddress();
  return announce(again ? KEYS.filter((key) => key in changes) : changed, cause);
}

addEventListener("popstate", () => {
  // An address that was typed may name no user, and then the chosen one stays.
  if (hasModel && !addressHasUser()) history.replaceState(null, "", addressOf({ ...fromAddress(), user: state.user }));
  announce(followAddress());
});

// What the panels share. They talk to each other only by changing it.

/** @typedef {import("./api.js").Item} Item */

export const state = {
  /** Empty for a new visitor. */
  user: "",
  /** @type {Item[]} */
  basket: [],
  /** @type {{item: Item, kind: "taste" | "together" | "content"} | null} The item whose neighbours are listed. */
  focus: null,
  /** @type {import("./search.js").Query | null} What is searched for. The focus goes before it. */
  query: null,
  /** @type {object} The filter and variety, as in a request. */
  options: {},
  eventsSent: 0,
};

/** @typedef {(cause?: string) => unknown} Watcher */

/** @type {{keys: string[], watcher: Watcher}[]} */
const watchers = [];

/** @param {(keyof typeof state)[]} keys @param {Watcher} watcher */
export function watch(keys, watcher) {
  watchers.push({ keys, watcher });
}

/**
 * Resolves once the panels have caught up.
 * @param {Partial<typeof state>} changes
 * @param {string} [cause] What the person did, if the list should show what that changed.
 */
export function update(changes, cause) {
  Object.assign(state, changes);
  const concerned = watchers.filter(({ keys }) => keys.some((key) => key in changes));
  return Promise.all(concerned.map(({ watcher }) => watcher(cause)));
}

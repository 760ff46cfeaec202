// Small helpers for building the page. Strings only ever become text nodes.

const TYPING_PAUSE_MS = 250;

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {() => unknown} action */
export function afterTyping(action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_PAUSE_MS);
  };
}

/**
 * Makes a loader that shows the outcome of its latest call alone, so that a slow reply cannot replace a newer one.
 * @param {(error: import("./api.js").ApiError) => void} showError
 */
export function latestOnly(showError) {
  let latest = 0;
  /** @template T @param {Promise<T>} work @param {(result: T) => void} show */
  return async (work, show) => {
    const turn = ++latest;
    await work.then(
      (result) => turn === latest && show(result),
      (error) => turn === latest && showError(error),
    );
  };
}

// The one way to the server. Paths are relative, so the page also works under a proxy's prefix.

/**
 * @typedef {{item_id: string | number, fields?: Record<string, any>}} Item
 * @typedef {Item & {contribution: number}} Reason
 * @typedef {Item & {score: number, explanation?: {because: Reason[]}, pinned?: boolean, filled?: boolean}} Recommendation
 * @typedef {{recommendations: Recommendation[], source: string, hint?: string, unknown_items?: unknown[]}} List
 * @typedef {{method?: string, body?: object, signal?: AbortSignal, key?: string, isQuiet?: boolean}} Options
 */

const KEY_STORAGE = "alsike-key";
/** After this long, the page says that it is waiting. */
const SLOW_MS = 1000;
const TIMEOUT_MS = 30_000;
/** What a proxy answers for a server that is down. */
const GATEWAY_ERRORS = [502, 504];

export class ApiError extends Error {
  /** @param {number} status 0 if there was no reply. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Only a refusal proves that nothing was written. */
  get isRefusal() {
    return this.status >= 400 && this.status < 500;
  }
}

/** Tells of `waiting` (when `slowRequests` changes), `down` (no reply) and `locked` (no good key). */
export const connection = Object.assign(new EventTarget(), { slowRequests: 0 });

/** @param {string} news */
const tell = (news) => connection.dispatchEvent(new Event(news));

export const currentKey = () => sessionStorage.getItem(KEY_STORAGE) ?? "";

/** @param {string} key */
export const keepKey = (key) => sessionStorage.setItem(KEY_STORAGE, key);

/** Gives the function to call when the request has ended. */
function countIfSlow() {
  let isCounted = false;
  const count = (/** @type {number} */ change) => {
    connection.slowRequests += change;
    isCounted = true;
    tell("waiting");
  };
  const timer = setTimeout(() => count(1), SLOW_MS);
  return () => (isCounted ? count(-1) : clearTimeout(timer));
}

/** Resolves to the whole body of a successful reply. @param {string} path @param {Options} [options] */
export async function request(path, { body, method = body ? "POST" : "GET", signal, key, isQuiet } = {}) {
  const sentKey = key ?? currentKey();
  const headers = new Headers();
  if (body) headers.set("Content-Type", "application/json");
  if (sentKey) headers.set("Authorization", `Bearer ${sentKey}`);
  const limits = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(signal ? [signal] : [])]);
  const ended = isQuiet ? () => {} : countIfSlow();
  let status = 0;
  let content = new Blob();
  try {
    const reply = await fetch(path, { method, headers, body: JSON.stringify(body), signal: limits });
    content = new Blob([await reply.arrayBuffer()], { type: reply.headers.get("Content-Type") ?? "" });
    status = reply.status;
  } catch {
    signal?.throwIfAborted();
  } finally {
    ended();
  }
  if (status >= 200 && status < 300) return content;
  if (status === 0 || GATEWAY_ERRORS.includes(status)) {
    tell("down");
    throw new ApiError(0, "The server does not answer.");
  }
  if (status === 401 && key === undefined && sentKey === currentKey()) tell("locked");
  const detail = await content
    .text()
    .then(JSON.parse)
    .then(
      (problem) => problem.detail,
      () => undefined,
    );
  throw new ApiError(status, detail ?? `The server answered ${status}.`);
}

/** @param {string} path @param {Options} [options] @returns {Promise<any>} */
export const call = async (path, options) => JSON.parse(await (await request(path, options)).text());

/** Such as `users/a%2Fb`. @param {string} resource @param {string | number} id */
export const pathOf = (resource, id) => `${resource}/${encodeURIComponent(id)}`;

/**
 * Makes a loader for one part of the page. A call abandons the one before it, so a slow reply cannot replace a newer
 * one. From the call until its result is shown, what `content` holds is out of date, and so cannot be clicked.
 * @param {HTMLElement} content
 * @param {(error: ApiError) => void} showError
 */
export function loader(content, showError) {
  let latest = new AbortController();
  /** @template T @param {(signal: AbortSignal) => Promise<T>} work @param {(result: T) => void} show */
  return async (work, show) => {
    latest.abort();
    latest = new AbortController();
    const { signal } = latest;
    content.inert = true;
    content.ariaBusy = "true";
    await work(signal).then(
      (result) => {
        if (signal.aborted) return;
        content.inert = false;
        show(result);
      },
      (error) => signal.aborted || showError(error),
    );
    if (!signal.aborted) content.ariaBusy = "false";
  };
}

// Fetches rows for a shop's page, and sends what the shopper does with them.
//
//   import { connect } from "https://recommend.shop.example/alsike.js";
//   const alsike = connect();
//   const rows = await alsike.page(["for-you", "trending"]);

/** @typedef {string | number} Id */
/** @typedef {string | number | boolean | null} Value */

/**
 * @typedef {object} Recommendation
 * @property {Id} item_id
 * @property {number} score
 * @property {Record<string, Value | string[]>} [fields] Those that the scenario asks for.
 */

/**
 * @typedef {object} Row
 * @property {string} scenario
 * @property {string} list_id
 * @property {string | null} variant
 * @property {Recommendation[]} recommendations
 * @property {string} source
 * @property {string} model_version
 */

/**
 * @typedef {object} PageOptions
 * @property {Id[]} [item_ids] The product or the cart that the page is about.
 * @property {Id[]} [history]
 * @property {string} [text] For rows of search results.
 * @property {Record<string, Value | Value[]>} [params]
 */

/**
 * @typedef {object} Options
 * @property {() => string | Promise<string>} [getToken] For a shopper who is logged in: gets a token from your own
 *   server. It is called again when the token expires. Without it, the shopper is a visitor.
 * @property {string | URL} [url] The server. The default is where this module came from.
 * @property {Pick<Storage, "getItem" | "setItem" | "removeItem"> | null} [storage] Where a visitor's id is kept. The
 *   default is `localStorage`. With `null`, it lasts as long as the page.
 */

/** @typedef {{token: string, user_id: string}} Visitor */

const TIMEOUT_MS = 10_000;
const RETRY_MS = 1000;

export class AlsikeError extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.name = "AlsikeError";
    this.status = status;
  }
}

/** `crypto.randomUUID` is missing on pages that are not served over HTTPS. */
function randomId() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("-");
}

class Client {
  #base;
  #options;
  #storageKey;
  /** @type {Visitor | null} */
  #visitor = null;
  /** @type {Promise<string> | null} */
  #token = null;

  /** @param {Options} options */
  constructor(options) {
    this.#base = options.url ? `${options.url}`.replace(/\/*$/, "/") : new URL(".", import.meta.url).href;
    this.#options = options;
    this.#storageKey = `alsike visitor ${this.#base}`;
  }

  /**
   * The rows of these scenarios, with no item twice.
   * @param {string[]} scenarios
   * @param {PageOptions} [options]
   * @returns {Promise<Row[]>}
   */
  async page(scenarios, options = {}) {
    return /** @type {{rows: Row[]}} */ (await this.#call("page", { ...options, scenarios })).rows;
  }

  /**
   * The shopper has opened an item's page.
   * @param {Id} itemId
   */
  view(itemId) {
    return this.track("view", itemId);
  }

  /**
   * The shopper has clicked on an item of a row. It is sent even if the click leaves the page.
   * @param {Pick<Row, "list_id">} row
   * @param {Id} itemId
   */
  click(row, itemId) {
    return this.track("click", itemId, row);
  }

  /**
   * Any other event, such as `cart`. If the server cannot be reached it is sent once more, and still counts once.
   * @param {string} event
   * @param {Id} itemId
   * @param {Pick<Row, "list_id">} [row] The row that led to it.
   * @returns {Promise<void>}
   */
  async track(event, itemId, row) {
    const body = { events: [{ event, item_id: itemId, list_id: row?.list_id, id: randomId() }] };
    try {
      await this.#call("events", body);
    } catch (error) {
      if (error instanceof AlsikeError && error.status !== 503) throw error;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      await this.#call("events", body);
    }
  }

  /**
   * The visitor's id, if this browser has been one. Send it with the login, for your server to merge.
   * @returns {string | null}
   */
  visitorId() {
    return this.#storedVisitor()?.user_id ?? null;
  }

  /** Call it after the merge and at logout, so that the next visitor in this browser is someone new. */
  forgetVisitor() {
    this.#visitor = null;
    this.#token = null;
    this.#withStorage((storage) => storage.removeItem(this.#storageKey));
  }

  /**
   * A browser that blocks storage throws at any use of it.
   * @template T
   * @param {(storage: NonNullable<Options["storage"]>) => T} use
   * @returns {T | undefined}
   */
  #withStorage(use) {
    try {
      return this.#options.storage === null ? undefined : use(this.#options.storage ?? localStorage);
    } catch {
      return undefined;
    }
  }

  /** @returns {Visitor | null} */
  #storedVisitor() {
    return this.#withStorage((storage) => JSON.parse(storage.getItem(this.#storageKey) ?? "null")) ?? this.#visitor;
  }

  /**
   * @param {boolean} mayBeStored False once the stored token has been refused.
   * @returns {Promise<string>}
   */
  async #newToken(mayBeStored) {
    if (this.#options.getToken) return this.#options.getToken();
    const stored = this.#storedVisitor();
    if (stored && mayBeStored) return stored.token;
    const { token, user_id } = /** @type {Visitor} */ (await this.#post("tokens", {}, stored?.token));
    this.#visitor = { token, user_id };
    this.#withStorage((storage) => storage.setItem(this.#storageKey, JSON.stringify(this.#visitor)));
    return token;
  }

  /**
   * Calls that overlap share one token, so that they are one visitor.
   * @param {Promise<string> | null} refused
   */
  #sharedToken(refused) {
    if (!this.#token || this.#token === refused) {
      const token = this.#newToken(!refused);
      token.catch(() => {
        if (this.#token === token) this.#token = null;
      });
      this.#token = token;
    }
    return this.#token;
  }

  /**
   * @param {string} route
   * @param {object} body
   */
  async #call(route, body) {
    const token = this.#sharedToken(null);
    try {
      return await this.#post(route, body, await token);
    } catch (error) {
      if (!(error instanceof AlsikeError && error.status === 401)) throw error;
      return this.#post(route, body, await this.#sharedToken(token));
    }
  }

  /**
   * @param {string} route
   * @param {object} body
   * @param {string} [token]
   * @returns {Promise<unknown>}
   */
  async #post(route, body, token) {
    const response = await fetch(this.#base + route, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: JSON.stringify(body),
      credentials: "omit",
      keepalive: route === "events",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.ok) return response.json();
    const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
    throw new AlsikeError(response.status, detail);
  }
}

/** @param {Options} [options] */
export function connect(options = {}) {
  return new Client(options);
}

// Sending an event for the chosen user.

import { ApiError, call, pathOf } from "./api.js";
import { titleOf } from "./catalog.js";
import { byId, element, setOptions } from "./dom.js";
import { server } from "./model.js";
import { ask, confirmDone, warn } from "./notices.js";
import { announce, state, watch } from "./state.js";

/** @typedef {import("./api.js").Item} Item */
/** @typedef {{user_id: string, item_id: string | number, event?: string}} Intent */

/** @returns {string | undefined} */
const eventType = () => byId("event-type").value || undefined;

const buttonText = () => eventType() ?? "Like";

const newEventId = () => `page-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;

/** An intent keeps its id under this name until it is confirmed, so it counts once however often it is sent. @param {Intent} intent */
const storageName = (intent) => `alsike-event ${JSON.stringify(intent)}`;

/** In a model of ratings a like is the highest rating, and replaces any other. @param {Intent} intent @param {Item} item */
async function mayReplaceRating({ user_id, item_id }, item) {
  if (server.model.calibration.values !== "ratings") return true;
  /** @type {{item_id: string | number, value: number}[] | null} Null if it cannot be read. */
  const history = await call(pathOf("users", user_id)).then(
    (reply) => reply.history,
    (error) => (error.status === 404 ? [] : null),
  );
  const rating = history?.find((past) => String(past.item_id) === String(item_id));
  if (history && !rating) return true;
  const known = rating
    ? `rated ${titleOf(item)} ${Number(rating.value.toFixed(2))}`
    : `may have rated ${titleOf(item)}`;
  return ask(`User ${user_id} ${known}. This replaces their rating with the highest one.`, "Replace the rating");
}

/** @param {Intent} intent @param {Item} item */
async function store(intent, item) {
  const name = storageName(intent);
  const earlierId = sessionStorage.getItem(name);
  if (!earlierId && !(await mayReplaceRating(intent, item))) return;
  const id = earlierId ?? newEventId();
  const what = `“${intent.event ?? "like"}” of ${titleOf(item)} for user ${intent.user_id}`;
  sessionStorage.setItem(name, id);
  try {
    await call("events", { body: { events: [{ ...intent, id }] } });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.isRefusal && !earlierId) {
      sessionStorage.removeItem(name);
      return warn(`The ${what} was not stored: ${error.message}`);
    }
    const text = `The ${what} may have been stored; if you send it again, it counts once. ${error.message}`;
    return warn(text, () => send(intent, item));
  }
  sessionStorage.removeItem(name);
  confirmDone(`Stored the ${what}.`);
  await announce(["events"], `Stored the ${what}`);
}

let isSending = false;

/** @param {Intent} intent @param {Item} item */
async function send(intent, item) {
  if (isSending) return;
  isSending = true;
  document.body.classList.add("is-sending");
  await store(intent, item).finally(() => {
    isSending = false;
    document.body.classList.remove("is-sending");
  });
}

/** @param {Item} item */
export function eventButton(item) {
  const onclick = () => send({ user_id: state.user, item_id: item.item_id, event: eventType() }, item);
  const title = `Store this event of ${titleOf(item)} for the chosen user`;
  return element("button", { className: "small send needs-user", title, onclick }, buttonText());
}

function labelButtons() {
  for (const button of document.querySelectorAll(".send")) button.textContent = buttonText();
}

export function startEvents() {
  byId("event-type").onchange = labelButtons;
  watch([], () => {
    const { event_classes, event_weights } = server.model.settings;
    // If the files have no types, an event with none is a purchase, and those of live events are no choice for a like.
    const weights = event_classes[""] ? {} : event_weights;
    const heaviestFirst = Object.keys(weights).sort((a, b) => weights[b] - weights[a]);
    setOptions(
      byId("event-type"),
      heaviestFirst.map((type) => [type]),
    );
    byId("event-choice").hidden = heaviestFirst.length < 2;
    labelButtons();
  });
}

// Sending an event for the chosen user.

import { ApiError, call } from "./api.js";
import { titleOf } from "./catalog.js";
import { byId, element } from "./dom.js";
import { state, update } from "./state.js";

/** @typedef {import("./api.js").Item} Item */

/** @returns {string | undefined} */
const eventType = () => byId("event-type").value || undefined;

const buttonText = () => eventType() ?? "Like";

/** Lets the server drop a copy that the browser or a proxy sends again. */
const eventId = () => `page-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;

/** @type {Map<string, string>} The ids of events that may have been stored, so that sending one again counts once. */
const unconfirmed = new Map();

/** Only a refusal proves that nothing was written. @param {unknown} error */
const isRefusal = (error) => error instanceof ApiError && error.status >= 400 && error.status < 500;

/** @param {Item} item */
async function send(item) {
  const event = { user_id: state.user, item_id: item.item_id, event: eventType() };
  const key = JSON.stringify(event);
  const earlierId = unconfirmed.get(key);
  const id = earlierId ?? eventId();
  // The user's own list must be on show first, to be compared with the next.
  if (state.focus) await update({ focus: null });
  try {
    await call("events", { events: [{ ...event, id }] });
  } catch (error) {
    const isUnknown = earlierId !== undefined || !isRefusal(error);
    if (isUnknown) unconfirmed.set(key, id);
    const outcome = isUnknown ? "may have been stored; if you send it again, it counts once" : "was not stored";
    throw new Error(`The event ${outcome}: ${/** @type {Error} */ (error).message}`);
  }
  unconfirmed.delete(key);
  await update({ eventsSent: state.eventsSent + 1 }, `Sent “${event.event ?? "like"}” for ${titleOf(item)}`);
}

/** @param {Item} item */
export function eventButton(item) {
  const title = "Store this event for the chosen user";
  const button = element("button", { className: "small send needs-user", title }, buttonText());
  button.onclick = async () => {
    button.disabled = true;
    await send(item).catch((error) => (byId("list-error").textContent = error.message));
    button.disabled = false;
    byId("list-title").scrollIntoView({ block: "nearest" });
  };
  return button;
}

/** @param {import("./api.js").Model} model */
export function startEvents(model) {
  // If the files have no types, an event with none is a purchase, and those of live events are no choice for a like.
  const weights = model.settings.event_classes[""] ? {} : model.settings.event_weights;
  const heaviestFirst = Object.entries(weights).sort(([, a], [, b]) => b - a);
  byId("event-type").append(...heaviestFirst.map(([value]) => element("option", { value }, value)));
  byId("event-choice").hidden = heaviestFirst.length < 2;
  byId("event-type").onchange = () => {
    for (const button of document.querySelectorAll(".send")) button.textContent = buttonText();
  };
}

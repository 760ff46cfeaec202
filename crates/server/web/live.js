// Sending an event for the chosen user.

import { call } from "./api.js";
import { titleOf } from "./catalog.js";
import { byId, element } from "./dom.js";
import { state, update } from "./state.js";

/** @typedef {import("./api.js").Item} Item */

/** @returns {string | undefined} */
const eventType = () => byId("event-type").value || undefined;

const buttonText = () => eventType() ?? "Like";

/** Lets the server drop a copy that the browser or a proxy sends again. */
const eventId = () => `page-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;

/** @param {Item} item */
async function send(item) {
  const event = { user_id: state.user, item_id: item.item_id, event: eventType(), id: eventId() };
  // The user's own list must be on show first, to be compared with the next.
  if (state.focus) await update({ focus: null });
  await call("events", { events: [event] });
  await update({ eventsSent: state.eventsSent + 1 }, `Sent “${event.event ?? "like"}” for ${titleOf(item)}`);
}

/** @param {Item} item */
export function eventButton(item) {
  const title = "Store this event for the chosen user";
  const button = element("button", { className: "small send needs-user", title }, buttonText());
  button.onclick = async () => {
    button.disabled = true;
    await send(item).catch((error) => (byId("list-error").textContent = `The event was not stored: ${error.message}`));
    button.disabled = false;
    byId("list-title").scrollIntoView({ block: "nearest" });
  };
  return button;
}

/** @param {import("./api.js").Model} model */
export function startEvents(model) {
  const heaviestFirst = Object.entries(model.settings.event_weights).sort(([, a], [, b]) => b - a);
  byId("event-type").append(...heaviestFirst.map(([value]) => element("option", { value }, value)));
  byId("event-choice").hidden = heaviestFirst.length < 2;
  byId("event-type").onchange = () => {
    for (const button of document.querySelectorAll(".send")) button.textContent = buttonText();
  };
}

// Choosing a user. The choice is kept in the address, so a link shows the same list.

import { call } from "./api.js";
import { afterTyping, byId, element } from "./dom.js";
import { state, update, watch } from "./state.js";

const userInAddress = () => new URLSearchParams(location.hash.slice(1)).get("user");

/** @param {string} user */
function choose(user) {
  if (user !== state.user) update({ user, focus: null });
}

function showChoice() {
  if (byId("user").value.trim() !== state.user) byId("user").value = state.user;
  document.body.classList.toggle("has-user", state.user !== "");
  history.replaceState(null, "", `#${new URLSearchParams({ user: state.user })}`);
}

/** Resolves to the user to show first. */
export async function startUsers() {
  // Without the admin key there is no sample, but ids can still be typed.
  /** @type {string[]} */
  const sample = await call("users").then((reply) => reply.user_ids, () => []);
  byId("user-ids").append(...sample.map((value) => element("option", { value })));

  const chooseTyped = () => choose(byId("user").value.trim());
  byId("user").oninput = afterTyping(chooseTyped);
  byId("user-form").onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    chooseTyped();
  };
  byId("random-user").hidden = sample.length < 2;
  byId("random-user").onclick = () => {
    const others = sample.filter((user) => user !== state.user);
    choose(others[Math.floor(Math.random() * others.length)]);
  };
  byId("no-user").onclick = () => choose("");
  onhashchange = () => choose(userInAddress() ?? "");
  watch(["user"], showChoice);
  return userInAddress() ?? sample[0] ?? "";
}

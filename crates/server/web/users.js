// Choosing a user.

import { bindBox } from "./boxes.js";
import { byId, element } from "./dom.js";
import { server } from "./model.js";
import { go, state, watch } from "./state.js";

function chooseAtRandom() {
  const others = server.sampleUsers.filter((user) => user !== state.user);
  go({ user: others[Math.floor(Math.random() * others.length)], item: "" });
}

export function startUsers() {
  // Leaving the box applies it at once, so that the next click cannot reach a card of the user before.
  byId("user").onchange = bindBox("user", "user", { item: "" });
  byId("random-user").onclick = chooseAtRandom;
  byId("no-user").onclick = () => go({ user: "", item: "" });
  watch(["user"], () => document.body.classList.toggle("has-user", state.user !== ""));
  watch([], () => {
    byId("user-ids").replaceChildren(...server.sampleUsers.map((value) => element("option", { value })));
    byId("random-user").hidden = server.sampleUsers.length < 2;
  });
}

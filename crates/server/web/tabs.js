// The three views of the page.

import { byId } from "./dom.js";
import { link } from "./links.js";
import { server } from "./model.js";
import { state, watch } from "./state.js";

const TABS = { lists: "Lists", scenarios: "Scenarios", experiments: "Experiments" };

export function startTabs() {
  const links = Object.entries(TABS).map(([tab, label]) => ({ tab, anchor: link({ tab }, {}, label) }));
  byId("tabs").append(...links.map(({ anchor }) => anchor));
  watch(["tab"], () => {
    const isAllowed = server.isAdmin || state.tab === "lists";
    for (const { tab, anchor } of links) {
      anchor.ariaCurrent = tab === state.tab ? "page" : null;
      byId(`${tab}-view`).hidden = !(isAllowed && tab === state.tab);
    }
    byId("needs-admin").hidden = isAllowed;
  });
}

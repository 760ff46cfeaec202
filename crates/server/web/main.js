// Reads what the model is, and starts each panel.

import { call } from "./api.js";
import { startBasket } from "./basket.js";
import { startBrowsing } from "./browse.js";
import { catalog, studyCatalog } from "./catalog.js";
import { startCurl } from "./curl.js";
import { byId, counted } from "./dom.js";
import { startHistory } from "./history.js";
import { startKeys } from "./keys.js";
import { startList } from "./list.js";
import { startEvents } from "./live.js";
import { startOptions } from "./options.js";
import { showQuality } from "./quality.js";
import { startSearch } from "./search.js";
import { update } from "./state.js";
import { startUsers } from "./users.js";

async function start() {
  startKeys();
  /** @type {import("./api.js").Model} */
  const model = await call("model");
  const summary = [counted(model.users, "user"), counted(model.items, "item"), `version ${model.version}`];
  byId("model-summary").textContent = summary.join(" · ");
  const [user] = await Promise.all([startUsers(), studyCatalog(model.fields)]);
  document.body.classList.toggle("has-pictures", Boolean(catalog.picture));

  startEvents(model);
  startHistory(model);
  startBasket();
  startOptions();
  startSearch(model);
  startList(model);
  startCurl();
  startBrowsing();
  showQuality(model.quality);
  document.querySelector("main")?.removeAttribute("hidden");
  await update({ user });
}

start().catch((error) => (byId("page-error").textContent = error.message));

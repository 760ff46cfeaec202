// Starts each panel, and then reads what the server has.

import { startBasket } from "./basket.js";
import { startBrowsing } from "./browse.js";
import { catalog } from "./catalog.js";
import { startCurl } from "./curl.js";
import { keepFocus } from "./focus.js";
import { startHistory } from "./history.js";
import { startKeys } from "./keys.js";
import { startList } from "./list.js";
import { startEvents } from "./live.js";
import { followServer } from "./model.js";
import { startOptions } from "./options.js";
import { startQuality } from "./quality.js";
import { startSearch } from "./search.js";
import { watch } from "./state.js";
import { startStorefront } from "./storefront/main.js";
import { startTabs } from "./tabs.js";
import { startUsers } from "./users.js";

watch([], () => document.body.classList.toggle("has-pictures", Boolean(catalog.picture)));
keepFocus();
startKeys();
startTabs();
startUsers();
startEvents();
startHistory();
startBasket();
startOptions();
startSearch();
startList();
startCurl();
startBrowsing();
startQuality();
startStorefront();
followServer();

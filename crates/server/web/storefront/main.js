// The views of scenarios and experiments, which need the admin key.

import { call, loader } from "../api.js";
import { byId, element } from "../dom.js";
import { link } from "../links.js";
import { server } from "../model.js";
import { warn } from "../notices.js";
import { go, state, watch } from "../state.js";
import { showExperimentForm, startExperimentForm } from "./experiment-form.js";
import { showExperiment, startExperimentReport } from "./experiment-report.js";
import { saved } from "./saved.js";
import { showScenario, startScenarioForm } from "./scenario-form.js";
import { showResults } from "./scenario-results.js";

/** @typedef {"scenario" | "experiment"} Kind */

const load = loader(byId("storefront"), (error) => error.status && warn(error.message));

/** @type {string} The tab that was last shown. */
let lastTab = "";

/** @param {Kind} kind @param {string[][]} entries Each is a name and a note. */
function showMenu(kind, entries) {
  const rows = entries.map(([name, note]) => {
    const ariaCurrent = name === state[kind] ? "page" : null;
    const row = element("li", {}, link({ [kind]: name }, { ariaCurrent }, name, element("small", {}, note)));
    row.dataset.id = name;
    return row;
  });
  byId(`${kind}-menu`).replaceChildren(...rows);
}

function show() {
  const scenarios = [...saved.scenarios].map(([name, { list = "predict", kind }]) => [name, kind ?? list]);
  const experiments = saved.experiments.map(({ name, scenario, status }) => [name, `${status} on ${scenario}`]);
  const kind = state.tab === "scenarios" ? "scenario" : "experiment";
  const entries = kind === "scenario" ? scenarios : experiments;
  const hasArrived = lastTab !== state.tab;
  lastTab = state.tab;
  if (hasArrived && !state[kind] && entries.length) go({ [kind]: entries[0][0] }, { replace: true });
  showMenu(kind, entries);
  if (kind === "scenario") {
    showScenario();
    showResults();
  } else {
    showExperimentForm();
    showExperiment();
  }
}

function refresh() {
  if (state.tab === "lists" || !server.isAdmin) {
    lastTab = "";
    return;
  }
  /** @param {AbortSignal} signal */
  const fetchBoth = (signal) => Promise.all([call("scenarios", { signal }), call("experiments", { signal })]);
  return load(fetchBoth, ([{ scenarios }, { experiments }]) => {
    /** @type {import("./saved.js").Scenario[]} */
    const named = scenarios;
    saved.scenarios = new Map(named.map(({ name, ...scenario }) => [name, scenario]));
    saved.experiments = experiments;
    show();
  });
}

export function startStorefront() {
  byId("new-scenario").onclick = () => go({ scenario: "" }).then(() => byId("scenario-name").focus());
  byId("new-experiment").onclick = () => go({ experiment: "" }).then(() => byId("experiment-name").focus());
  startScenarioForm();
  startExperimentForm();
  startExperimentReport();
  watch(["tab", "storefront"], refresh);
  // While they are being read, the one that is chosen is shown when they arrive.
  watch(["scenario", "experiment"], () => lastTab === state.tab && byId("storefront").ariaBusy === "false" && show());
}

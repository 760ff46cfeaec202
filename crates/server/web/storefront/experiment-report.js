// Who wins an experiment, and the buttons that end it.

import { call, loader, pathOf } from "../api.js";
import { amount, barCells, figure, percent } from "../charts.js";
import { byId, counted, element, setOptions } from "../dom.js";
import { ask, write } from "../notices.js";
import { announce, go, state } from "../state.js";
import { saved } from "./saved.js";

/**
 * @typedef {keyof typeof MEASURES} Measure
 * @typedef {{estimate: number | null, low: number, high: number | null}} Lift
 * @typedef {Record<Measure, number> & {name: string, users: number, lift: Record<Measure, Lift | null>}} Variant
 * @typedef {object} Report
 * @property {string} summary
 * @property {string | null} winner
 * @property {Measure} goal
 * @property {Variant[]} variants
 * @property {boolean} split_ok
 * @property {number} lost_lists
 * @property {number | null} revenue_cap
 * @property {string} scenario
 * @property {string} [description]
 * @property {string} started
 * @property {string | null} ended
 */

const MEASURES = {
  revenue_per_user: {
    title: "Revenue per user",
    meaning: "All that its users spent afterwards, for each of them.",
    format: amount,
  },
  conversion: {
    title: "Conversion",
    meaning: "The share of its users who bought anything afterwards.",
    format: percent,
  },
  click_rate: {
    title: "Click rate",
    meaning: "The share of its users who clicked on one of the lists.",
    format: percent,
  },
};

const load = loader(byId("experiment-body"), (error) => {
  byId("experiment-body").hidden = true;
  byId("experiment-error").textContent = error.message;
});

/** @param {number} share */
function signed(share) {
  const size = Math.abs(share);
  return `${share < 0 ? "−" : "+"}${percent(size < 0.1 ? size : Math.round(100 * size) / 100)}`;
}

/** @param {Lift | null} lift */
function describeLift(lift) {
  if (!lift || lift.estimate === null) return "too little to go by";
  const range =
    lift.high === null ? `at least ${signed(lift.low)}` : `from ${signed(lift.low)} to ${signed(lift.high)}`;
  const isClear = lift.low > 0 || (lift.high !== null && lift.high < 0);
  return `${signed(lift.estimate)} (${range})${isClear ? "" : ", which may be chance"}`;
}

/** @param {Report} report @param {Measure} measure */
function chart({ variants, winner, goal, revenue_cap }, measure) {
  const { title, meaning, format } = MEASURES[measure];
  const [control, ...challengers] = variants;
  const bars = variants.map((it) => ({
    label: it.name,
    value: it[measure],
    text: format(it[measure]),
    isMarked: it.name === winner,
  }));
  const lifts = challengers.map((it) => `${it.name} against ${control.name}: ${describeLift(it.lift[measure])}.`);
  if (measure === "revenue_per_user" && revenue_cap)
    lifts.push(`In this comparison, one user's spending counts up to ${amount(revenue_cap)}.`);
  return figure(
    measure === goal ? `${title}: the goal` : title,
    element("p", { className: "note" }, meaning),
    element("div", { className: "bars" }, ...barCells(bars)),
    element("p", { className: "lift" }, lifts.join(" ")),
  );
}

/** @param {Report} report */
function usersChart({ variants, lost_lists }) {
  const bars = variants.map(({ name, users }) => ({ label: name, value: users, text: amount(users) }));
  const lost = lost_lists ? ` ${counted(lost_lists, "list")} could not be recorded.` : "";
  const note = element("p", { className: "note" }, `Those who were shown each variant.${lost}`);
  return figure("Users", note, element("div", { className: "bars" }, ...barCells(bars)));
}

/** @param {Report} report */
function show(report) {
  const { goal, scenario, started, ended, winner, variants } = report;
  const promoted = saved.experiments.find(({ name }) => name === state.experiment)?.promoted;
  const measures = [goal, .../** @type {Measure[]} */ (Object.keys(MEASURES)).filter((other) => other !== goal)];
  const period = ended
    ? `from ${started.slice(0, 10)} to ${ended.slice(0, 10)}`
    : `running since ${started.slice(0, 10)}`;
  byId("experiment-body").hidden = false;
  byId("experiment-error").textContent = "";
  byId("experiment-facts").textContent =
    `On the scenario ${scenario}, ${period}.${promoted ? ` The variant ${promoted} became the scenario.` : ""}`;
  byId("experiment-caveat").textContent = report.description ?? "";
  byId("experiment-summary").textContent = report.summary;
  byId("experiment-summary").className = report.split_ok ? `summary ${winner ? "done" : ""}` : "summary error";
  byId("experiment-charts").replaceChildren(...measures.map((measure) => chart(report, measure)), usersChart(report));
  setOptions(
    byId("promoted-variant"),
    variants.map(({ name }) => [name]),
  );
  byId("promoted-variant").value = winner ?? variants[0].name;
  byId("promotion").hidden = Boolean(promoted);
  byId("stop-experiment").hidden = Boolean(ended);
}

/** @param {{question: string, action: string, done: string}} words @param {string} ending @param {import("../api.js").Options} options */
async function change({ question, action, done }, ending, options) {
  const path = pathOf("experiments", state.experiment) + ending;
  if (!(await ask(question, action)) || !(await write(() => call(path, options), done))) return;
  announce(["storefront"]);
  if (options.method === "DELETE") go({ experiment: "" });
}

export function showExperiment() {
  byId("experiment-report").hidden = !state.experiment;
  byId("experiment-title").textContent = `Experiment ${state.experiment}`;
  if (state.experiment) load((signal) => call(`${pathOf("experiments", state.experiment)}/report`, { signal }), show);
}

export function startExperimentReport() {
  byId("refresh-experiment").onclick = () => announce(["storefront"]);
  byId("stop-experiment").onclick = () => {
    const question = `Once ${state.experiment} is stopped, everyone gets the scenario as it is saved. It cannot be resumed.`;
    change({ question, action: "Stop it", done: `Stopped ${state.experiment}.` }, "/stop", { method: "POST" });
  };
  byId("promote").onclick = () => {
    const variant = byId("promoted-variant").value;
    const question = `This ends ${state.experiment}, and saves the variant ${variant} as the scenario for everyone.`;
    change({ question, action: "Promote it", done: `Promoted ${variant}.` }, "/promote", { body: { variant } });
  };
  byId("delete-experiment").onclick = () => {
    const question = `This deletes ${state.experiment} and its results for good.`;
    change({ question, action: "Delete it", done: `Deleted ${state.experiment}.` }, "", { method: "DELETE" });
  };
}

// What a scenario has shown and earned, day by day.

import { call, loader, pathOf } from "../api.js";
import { amount, columnChart, figure } from "../charts.js";
import { byId, counted, element } from "../dom.js";
import { state } from "../state.js";
import { saved } from "./saved.js";

/** @typedef {Record<keyof typeof MEASURES, number>} Figures */
/** @typedef {Figures & {days: (Figures & {day: string})[], lost_lists: number}} Results */

const MEASURES = { lists: "Lists shown", clicks: "Clicks", purchases: "Purchases", revenue: "Revenue" };
const DAY_MS = 24 * 60 * 60 * 1000;
const LEAST_DAYS = 14;
const MOST_DAYS = 90;

const load = loader(byId("scenario-charts"), (error) => byId("scenario-results-note").replaceChildren(error.message));

/** Every day up to the last with results, so that a day with none is a gap. @param {Results["days"]} days */
function calendar(days) {
  const last = Date.parse(days[days.length - 1].day);
  const length = Math.min(MOST_DAYS, Math.max(LEAST_DAYS, 1 + (last - Date.parse(days[0].day)) / DAY_MS));
  return Array.from({ length }, (_, at) => new Date(last - (length - 1 - at) * DAY_MS).toISOString().slice(0, 10));
}

/** @param {Results} results @param {keyof Figures} measure */
function chart(results, measure) {
  const bars = calendar(results.days).map((label) => {
    const value = results.days.find(({ day }) => day === label)?.[measure] ?? 0;
    return { label, value, text: amount(value) };
  });
  return figure(MEASURES[measure], element("b", { className: "total" }, amount(results[measure])), columnChart(bars));
}

/** @param {Results} results */
function show(results) {
  const measures = results.days.length ? /** @type {(keyof Figures)[]} */ (Object.keys(MEASURES)) : [];
  byId("scenario-charts").replaceChildren(...measures.map((measure) => chart(results, measure)));
  const lost = results.lost_lists ? ` ${counted(results.lost_lists, "more list")} could not be recorded.` : "";
  byId("scenario-results-note").textContent = measures.length
    ? `Totals, and each day in UTC. A click or a purchase counts on the day of the list that led to it.${lost}`
    : "No page has shown this scenario yet. Results come from POST /page, and previews do not count.";
  const described = saved.experiments.filter((it) => it.scenario === state.scenario && it.description);
  const notes = described.map(
    ({ name, description }) => `These results include the experiment ${name}. ${description}`,
  );
  byId("scenario-caveat").textContent = notes.join(" ");
}

export function showResults() {
  byId("scenario-results").hidden = !saved.scenarios.has(state.scenario);
  if (byId("scenario-results").hidden) return;
  byId("scenario-charts").replaceChildren();
  load((signal) => call(`${pathOf("scenarios", state.scenario)}/report`, { signal }), show);
}

// The model beside its baselines, as training measured them.

import { byId, counted, element } from "./dom.js";

/**
 * @typedef {Record<string, number> & {intervals: Record<string, [number, number]>}} Metrics
 * @typedef {Record<"among_cold" | "content_similarity" | "among_all", Metrics>} ColdRows
 * @typedef {ColdRows & {items: number, users: number}} ColdQuality
 * @typedef {{model: Metrics, baselines: Record<string, Metrics>, cold?: ColdQuality}} Scores
 * @typedef {Scores & {split: string, k: number, users: number}} Quality
 */

const ERRORS = { rmse: "RMSE", mae: "MAE" };
const RANKINGS = {
  ndcg: "NDCG",
  recall: "Recall",
  precision: "Precision",
  map: "MAP",
  mrr: "MRR",
  hit_rate: "Hit rate",
  coverage: "Coverage",
};
/** @type {Record<string, string>} */
const LABELS = {
  model: "This model",
  popular: "Popular",
  recently_popular: "Recently popular",
  neighbours: "Neighbours alone",
  biases: "Biases alone",
  among_cold: "Among themselves",
  content_similarity: "By likeness alone",
  among_all: "Among all items",
};
/** The rows that are no baseline. */
const OWN = ["model", "among_cold", "among_all"];

/** @param {string} className @param {number} from @param {number} to Both as shares of the track. */
function span(className, from, to) {
  const box = element("div", { className });
  Object.assign(box.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%` });
  return box;
}

/** @param {string} id @param {Record<string, Metrics>} rows @param {string} measure */
function drawBars(id, rows, measure) {
  const bars = Object.entries(rows)
    .filter(([, metrics]) => measure in metrics)
    .map(([name, metrics]) => ({ name, value: metrics[measure], interval: metrics.intervals[measure] }));
  const end = Math.max(Number.MIN_VALUE, ...bars.map(({ value, interval }) => interval?.[1] ?? value));
  const cells = bars.flatMap(({ name, value, interval }) => {
    const track = element("div", { className: "track" }, span(OWN.includes(name) ? "bar own" : "bar", 0, value / end));
    if (interval) track.append(span("whisker", interval[0] / end, interval[1] / end));
    return [element("span", {}, LABELS[name] ?? name), track, element("b", {}, value.toFixed(3))];
  });
  byId(id).replaceChildren(...cells);
}

/** @param {ColdQuality} cold @param {string} measure */
function drawCold({ items, users, among_cold, content_similarity, among_all }, measure) {
  drawBars("cold-quality", { among_cold, content_similarity, among_all }, measure);
  byId("cold-title").hidden = false;
  byId("cold-note").textContent = `All events of ${counted(items, "item")} held out; ${counted(users, "user")} scored.`;
}

/** @param {Quality} quality @param {string} measure */
function draw(quality, measure) {
  drawBars("quality", { model: quality.model, ...quality.baselines }, measure);
  if (quality.cold) drawCold(quality.cold, measure);
  const reading = measure in ERRORS ? "Lower is better" : `Higher is better; ${counted(quality.users, "user")} scored`;
  byId("quality-note").textContent = `${reading}. Whiskers span 95% intervals. Held out: ${quality.split}.`;
}

/** @param {Quality | null} quality */
export function showQuality(quality) {
  if (!quality) {
    byId("quality-note").textContent = "No events were held out to tune this version. Measure it with alsike evaluate.";
    return;
  }
  const rankings = Object.entries(RANKINGS).map(([measure, label]) => [measure, `${label}@${quality.k}`]);
  const measures = [...Object.entries(ERRORS), ...rankings].filter(([measure]) => measure in quality.model);
  const choice = byId("measure");
  choice.append(...measures.map(([value, label]) => element("option", { value }, label)));
  choice.hidden = false;
  choice.onchange = () => draw(quality, choice.value);
  draw(quality, choice.value);
}

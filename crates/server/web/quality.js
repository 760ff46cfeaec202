// The model beside its baselines, as training measured them.

import { barCells } from "./charts.js";
import { byId, counted, setOptions } from "./dom.js";
import { server } from "./model.js";
import { watch } from "./state.js";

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
  follows: "What usually follows",
  most_bought: "User's most bought",
  biases: "Biases alone",
  among_cold: "Among themselves",
  content_similarity: "By likeness alone",
  among_all: "Among all items",
};
/** The rows that are no baseline. */
const OWN = ["model", "among_cold", "among_all"];

/** @param {string} id @param {Record<string, Metrics>} rows @param {string} measure */
function drawBars(id, rows, measure) {
  const measured = Object.entries(rows).filter(([, metrics]) => measure in metrics);
  const bars = measured.map(([name, metrics]) => ({
    label: LABELS[name] ?? name,
    value: metrics[measure],
    text: metrics[measure].toFixed(3),
    isMarked: OWN.includes(name),
    interval: metrics.intervals[measure],
  }));
  byId(id).replaceChildren(...barCells(bars));
}

/** @param {ColdQuality} cold @param {string} measure */
function drawCold({ items, users, among_cold, content_similarity, among_all }, measure) {
  drawBars("cold-quality", { among_cold, content_similarity, among_all }, measure);
  byId("cold-note").textContent = `All events of ${counted(items, "item")} held out; ${counted(users, "user")} scored.`;
}

/** @param {Quality} quality @param {string} measure */
function draw(quality, measure) {
  drawBars("quality", { model: quality.model, ...quality.baselines }, measure);
  if (quality.cold) drawCold(quality.cold, measure);
  const reading = measure in ERRORS ? "Lower is better" : `Higher is better; ${counted(quality.users, "user")} scored`;
  byId("quality-note").textContent = `${reading}. Whiskers span 95% intervals. Held out: ${quality.split}.`;
}

function showQuality() {
  const { quality } = server.model;
  const choice = byId("measure");
  choice.hidden = !quality;
  byId("cold").hidden = !quality?.cold;
  if (!quality) {
    byId("quality").replaceChildren();
    byId("quality-note").textContent = "No events were held out to tune this version. Measure it with alsike evaluate.";
    return;
  }
  const rankings = Object.entries(RANKINGS).map(([measure, label]) => [measure, `${label}@${quality.k}`]);
  setOptions(
    choice,
    [...Object.entries(ERRORS), ...rankings].filter(([measure]) => measure in quality.model),
  );
  choice.onchange = () => draw(quality, choice.value);
  draw(quality, choice.value);
}

export function startQuality() {
  watch([], showQuality);
}

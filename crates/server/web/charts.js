// Charts, made of styled boxes so that their text stays readable at any width.

import { element } from "./dom.js";

/** @typedef {{label: string, value: number, text: string, isMarked?: boolean, interval?: [number, number]}} Bar */

/** @param {string} className @param {number} from @param {number} to Both as shares of the track. */
function span(className, from, to) {
  const box = element("div", { className });
  Object.assign(box.style, { left: `${100 * from}%`, width: `${100 * Math.max(0, to - from)}%` });
  return box;
}

/** The cells of a `.bars` grid, on an axis from zero. @param {Bar[]} bars */
export function barCells(bars) {
  const end = Math.max(Number.MIN_VALUE, ...bars.map(({ value, interval }) => interval?.[1] ?? value));
  return bars.flatMap(({ label, value, text, isMarked, interval }) => {
    const track = element("div", { className: "track" }, span(isMarked ? "bar own" : "bar", 0, value / end));
    if (interval) track.append(span("whisker", interval[0] / end, interval[1] / end));
    return [element("span", {}, label), track, element("b", {}, text)];
  });
}

/** @param {string} title @param {...Node} content */
export const figure = (title, ...content) => element("figure", {}, element("figcaption", {}, title), ...content);

/** A column for each bar, labelled at both ends. @param {Bar[]} bars */
export function columnChart(bars) {
  const highest = bars.reduce((best, bar) => (bar.value > best.value ? bar : best));
  const columns = bars.map(({ label, value, text }) => {
    const column = element("div", { title: `${label}: ${text}` });
    column.style.height = `${value > 0 ? (100 * value) / highest.value : 0}%`;
    return column;
  });
  const ariaLabel = bars.map(({ label, text }) => `${label}: ${text}`).join(", ");
  const ends = [bars[0], bars[bars.length - 1]].map(({ label }) => element("span", {}, label));
  return element(
    "div",
    {},
    element("p", { className: "note" }, `Highest day: ${highest.text}`),
    element("div", { className: "columns", role: "img", ariaLabel }, ...columns),
    element("p", { className: "note axis" }, ...ends),
  );
}

/** @param {number} value */
export const amount = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });

/** @param {number} share */
export const percent = (share) => share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });

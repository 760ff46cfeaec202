// Shows why a list was refused or is empty, and offers the filter that the server takes to be meant.

import { element } from "./dom.js";

const ABOUT_FILTER = /^(?:scenario `preview`: )?filter: /;
const CORRECTION = /^(.*?; did you mean: )(.*)$/s;

/**
 * @param {HTMLElement} place
 * @param {HTMLInputElement} filterBox
 * @param {string} message Empty if all is well.
 * @param {(filter: string) => unknown} useFilter
 */
export function showProblem(place, filterBox, message, useFilter) {
  const isAboutFilter = ABOUT_FILTER.test(message);
  const text = message.replace(/^scenario `preview`: /, "");
  const [, reason, filter] = (isAboutFilter && text.match(CORRECTION)) || [];
  filterBox.ariaInvalid = String(isAboutFilter);
  if (!filter) return place.replaceChildren(...(text ? [text] : []));
  const onclick = () => {
    useFilter(filter);
    filterBox.focus();
  };
  const use = element("button", { type: "button", className: "small", onclick }, "Use this filter");
  place.replaceChildren(reason, element("code", {}, filter), " ", use);
}

// The filter box and the controls for variety.

import { bindBox } from "./boxes.js";
import { catalog } from "./catalog.js";
import { byId, element, setOptions } from "./dom.js";
import { sqlBoth, sqlName, sqlText } from "./sql.js";
import { go, state, watch } from "./state.js";

/** A condition that some items meet. @param {import("./catalog.js").SampledField} field */
function example({ name, type, values }) {
  const field = sqlName(name);
  if (!values.length) return `${field} IS NOT NULL`;
  const middle = values.toSorted((a, b) => (a < b ? -1 : Number(a > b)))[values.length >> 1];
  switch (type) {
    case "boolean":
      return `${field} = true`;
    case "number":
      return `${field} <= ${Math.ceil(middle)}`;
    case "date":
      return `${field} >= ${sqlText(middle.slice(0, 10))}`;
    case "list":
      return `${sqlText(middle[0])} IN ${field}`;
    default:
      return `${field} = ${sqlText(middle)}`;
  }
}

/** As in a request. */
export function chosenOptions() {
  const most = Number(state.most);
  return {
    filter: state.filter || undefined,
    diversity: Number(state.diversity) || undefined,
    max_per: state.per && most ? { [state.per]: most } : undefined,
  };
}

export function exampleFilter() {
  return `SQL, such as ${catalog.details.slice(-2).map(example).join(" AND ") || "item_id NOT IN ('1', '2')"}`;
}

/** @param {import("./catalog.js").SampledField} field */
function fieldButton(field) {
  const onclick = () => {
    go({ filter: sqlBoth(byId("filter").value.trim(), example(field)) });
    byId("filter").focus();
  };
  return element("button", { className: "field", title: `Add a condition on this ${field.type}`, onclick }, field.name);
}

function showFields() {
  const fields = catalog.fields.filter((field) => field !== catalog.picture);
  byId("fields").replaceChildren(...fields.map(fieldButton));
  setOptions(byId("max-per-field"), [["", "no limit"], ...fields.map(({ name }) => [name])]);
  byId("max-per").hidden = fields.length === 0;
  byId("filter").placeholder = exampleFilter();
}

export function startOptions() {
  watch([], showFields);
  bindBox("filter", "filter");
  bindBox("diversity", "diversity");
  bindBox("max-per-count", "most");
  bindBox("max-per-field", "per");
  // On a phone they would push the list off the first screen.
  byId("options-fold").open = matchMedia("(width >= 720px)").matches;
  watch(["filter", "diversity", "per"], () => {
    byId("diversity-value").textContent = state.diversity;
    if (Object.values(chosenOptions()).some(Boolean)) byId("options-fold").open = true;
  });
}

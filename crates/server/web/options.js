// The filter box and the controls for variety.

import { catalog } from "./catalog.js";
import { afterTyping, byId, element } from "./dom.js";
import { sqlName, sqlText } from "./sql.js";
import { update } from "./state.js";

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

function apply() {
  const diversity = byId("diversity").valueAsNumber;
  const field = byId("max-per-field").value;
  const most = byId("max-per-count").valueAsNumber;
  byId("diversity-value").textContent = diversity;
  update({
    options: {
      filter: byId("filter").value.trim() || undefined,
      diversity: diversity || undefined,
      max_per: field && most ? { [field]: most } : undefined,
    },
  });
}

/** @param {import("./catalog.js").SampledField} field */
function fieldButton(field) {
  const onclick = () => {
    const box = byId("filter");
    box.value = [box.value.trim(), example(field)].filter(Boolean).join(" AND ");
    box.focus();
    apply();
  };
  return element("button", { className: "field", title: `Add a condition on this ${field.type}`, onclick }, field.name);
}

export function startOptions() {
  const fields = catalog.fields.filter((field) => field !== catalog.picture);
  byId("fields").append(...fields.map(fieldButton));
  byId("max-per-field").append(...fields.map(({ name }) => element("option", { value: name }, name)));
  byId("max-per").hidden = fields.length === 0;
  const examples = catalog.details.slice(-2).map(example).join(" AND ");
  byId("filter").placeholder = `SQL, such as ${examples || "item_id NOT IN ('1', '2')"}`;
  byId("options").oninput = afterTyping(apply);
  byId("options").onsubmit = (/** @type {Event} */ event) => event.preventDefault();
}

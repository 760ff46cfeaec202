// Starts an experiment, with a preview of each variant.

import { ApiError, call, loader, pathOf } from "../api.js";
import { titleOf } from "../catalog.js";
import { afterTyping, byId, element, onSubmit, setOptions } from "../dom.js";
import { ask, write } from "../notices.js";
import { announce, go, state } from "../state.js";
import { fetchPreview, parseObject } from "./preview.js";
import { saved } from "./saved.js";

/** @typedef {{read: () => Record<string, any>, preview: () => unknown}} Variant */

const MAX_VARIANTS = 10;
/** Each is what a variant changes in the scenario, and its label. */
const PRESETS = [
  ["", "The scenario as it is saved"],
  ['{"list": "popular", "kind": "popular"}', "Best sellers"],
  ['{"list": "popular", "kind": "trending"}', "Trending items"],
  ['{"list": "predict"}', "Personal recommendations"],
  ['{"diversity": 0.3}', "More variety"],
];

/** @type {Map<HTMLElement, Variant>} In the order shown. */
const variants = new Map();

const previewAll = () => Promise.all([...variants.values()].map((variant) => variant.preview()));

/** @param {string} text @param {HTMLElement} control */
const labelled = (text, control) => element("label", {}, text, control);

/** @param {string} name @param {string} changes */
function addVariant(name, changes) {
  const nameBox = element("input", { value: name, required: true });
  const shareBox = element("input", { type: "number", min: "0.1", max: "99.9", step: "any", placeholder: "even" });
  const changesBox = element("input", { className: "code", value: changes, spellcheck: false, placeholder: "{}" });
  const presets = element("select", {});
  setOptions(presets, [...PRESETS, ["other", "Other changes"]]);
  const showPreset = () => {
    presets.value = PRESETS.some(([preset]) => preset === changesBox.value.trim()) ? changesBox.value.trim() : "other";
  };
  const sample = element("p", { className: "note sample" });
  const load = loader(sample, (error) => {
    Object.assign(sample, { inert: false, textContent: error.message, className: "error" });
  });
  const overrides = () => parseObject(changesBox.value, `The changes of ${nameBox.value}`);
  const preview = () =>
    load(
      async (signal) =>
        fetchPreview(saved.scenarios.get(byId("experiment-scenario").value) ?? {}, { overrides: overrides(), signal }),
      ({ recommendations }) => {
        const whom = state.user ? `User ${state.user}` : "A visitor";
        const textContent = `${whom} would see: ${recommendations.map(titleOf).join(", ") || "nothing"}`;
        Object.assign(sample, { textContent, className: "note sample" });
      },
    );
  changesBox.addEventListener("input", showPreset);
  changesBox.addEventListener("input", afterTyping(preview));
  presets.onchange = () => {
    if (presets.value === "other") return changesBox.focus();
    changesBox.value = presets.value;
    preview();
  };
  showPreset();

  const fields = [labelled("Name", nameBox), labelled("Share, in %", shareBox), labelled("Shows", presets)];
  const legend = element("legend", {}, variants.size ? "Challenger" : "Control");
  const box = element(
    "fieldset",
    { className: "variant" },
    legend,
    ...fields,
    labelled("Changes, as JSON", changesBox),
    sample,
  );
  const onclick = () => {
    variants.delete(box);
    box.remove();
    byId("add-variant").hidden = false;
  };
  if (variants.size >= 2) box.append(element("button", { type: "button", className: "small", onclick }, "Remove"));
  const share = () => (shareBox.value ? shareBox.valueAsNumber / 100 : undefined);
  variants.set(box, { read: () => ({ ...overrides(), name: nameBox.value.trim(), share: share() }), preview });
  byId("variants").append(box);
  byId("add-variant").hidden = variants.size >= MAX_VARIANTS;
}

function reset() {
  byId("experiment-form").reset();
  byId("variants").replaceChildren();
  variants.clear();
  addVariant("control", PRESETS[0][0]);
  addVariant("challenger", PRESETS[1][0]);
}

async function start() {
  const name = byId("experiment-name").value.trim();
  const scenario = byId("experiment-scenario").value;
  const question = `From now on, shoppers who are shown the scenario ${scenario} get one of ${variants.size} variants. These cannot be changed while it runs.`;
  if (!(await ask(question, "Start it"))) return;
  const put = async () => {
    if (saved.experiments.some((other) => other.name === name)) throw new ApiError(409, `the name ${name} is taken`);
    const body = {
      scenario,
      variants: [...variants.values()].map((variant) => variant.read()),
      goal: byId("experiment-goal").value || undefined,
      description: byId("experiment-description").value.trim() || undefined,
    };
    return call(pathOf("experiments", name), { method: "PUT", body });
  };
  if (!(await write(put, `Started the experiment ${name} on the scenario ${scenario}.`))) return;
  reset();
  announce(["storefront"]);
  go({ experiment: name });
}

export function showExperimentForm() {
  const underTest = saved.experiments.filter(({ status }) => status === "running").map(({ scenario }) => scenario);
  const free = [...saved.scenarios.keys()].filter((name) => !underTest.includes(name));
  byId("experiment-start").hidden = state.experiment !== "";
  byId("experiment-form").hidden = free.length === 0;
  byId("no-free-scenario").hidden = free.length > 0;
  setOptions(
    byId("experiment-scenario"),
    free.map((name) => [name]),
  );
  if (!state.experiment && free.length) previewAll();
}

export function startExperimentForm() {
  reset();
  onSubmit(byId("experiment-form"), start);
  byId("experiment-scenario").onchange = previewAll;
  byId("add-variant").onclick = () => {
    addVariant(`challenger-${variants.size}`, "");
    previewAll();
  };
}

// Edits a scenario, beside a preview of its row.

import { call, loader, pathOf } from "../api.js";
import { bindBox } from "../boxes.js";
import { afterTyping, byId, onSubmit, setOptions } from "../dom.js";
import { card } from "../items.js";
import { ask, write } from "../notices.js";
import { exampleFilter } from "../options.js";
import { showProblem } from "../problems.js";
import { announce, go, state, watch } from "../state.js";
import { fetchPreview, parseObject, previewedItem } from "./preview.js";
import { saved } from "./saved.js";

/** @typedef {import("./saved.js").Scenario} Scenario */
/** @typedef {Record<string, string>} Draft What each box holds, by its name. */

/** The keys that have a box of their own, beside `list` and `kind`, which share a menu. */
const TEXT_KEYS = ["description", "filter", "fill_from"];
const NUMBER_KEYS = ["num_recommendations", "diversity"];
const DEFAULT_KINDS = ["taste", "popular"];
const NEW_SCENARIO = { num_recommendations: 6 };

/** @type {HTMLFormElement} */
const form = byId("scenario-form");
/** @type {Map<string, Draft>} Unsaved edits by scenario, which outlast a look at something else. */
const drafts = new Map();

const load = loader(byId("preview"), (error) => explain(error.message));

/** @param {string} message */
const explain = (message) =>
  showProblem(byId("preview-error"), byId("scenario-filter"), message, (filter) => {
    byId("scenario-filter").value = filter;
    noteEdit();
    preview();
  });

/** @param {string} name @param {Scenario} scenario @returns {Draft} */
function draftOf(name, { list, kind, ...others }) {
  const boxed = [...TEXT_KEYS, ...NUMBER_KEYS];
  const more = Object.entries(others).filter(([key]) => !boxed.includes(key));
  const lines = more.map(([key, value]) => `  ${JSON.stringify(key)}: ${JSON.stringify(value)}`);
  return {
    ...Object.fromEntries(boxed.map((key) => [key, String(others[key] ?? "")])),
    name,
    list: [list ?? "predict", DEFAULT_KINDS.includes(kind) ? "" : kind].filter(Boolean).join(" "),
    more: lines.length ? `{\n${lines.join(",\n")}\n}` : "",
  };
}

const typedDraft = () => /** @type {Draft} */ (Object.fromEntries(new FormData(form)));

/** @returns {Scenario} */
function typedScenario() {
  const draft = typedDraft();
  const [list, kind] = draft.list.split(" ");
  const texts = TEXT_KEYS.map((key) => [key, draft[key].trim()]).filter(([, text]) => text);
  const numbers = NUMBER_KEYS.filter((key) => draft[key]).map((key) => [key, Number(draft[key])]);
  return { list, kind, ...Object.fromEntries([...texts, ...numbers]), ...parseObject(draft.more, "More options") };
}

function noteEdit() {
  drafts.set(state.scenario, typedDraft());
  showStatus();
}

function showStatus() {
  const isEdited = drafts.has(state.scenario);
  const experiment = saved.experiments.find((it) => it.scenario === state.scenario && it.status === "running");
  const underTest = experiment ? ` The experiment ${experiment.name} is running on it.` : "";
  const isSaved = saved.scenarios.has(state.scenario);
  byId("scenario-status").textContent = (isSaved && !isEdited ? "Saved." : "Not saved yet.") + underTest;
  byId("discard-scenario").hidden = !isEdited;
  byId("delete-scenario").hidden = !isSaved;
}

function preview() {
  if (byId("scenarios-view").hidden || !typedDraft().list) return;
  byId("preview-text-label").hidden = typedDraft().list !== "search";
  byId("preview-item").placeholder = previewedItem();
  /** @param {import("../api.js").List} list */
  const show = ({ recommendations, hint }) => {
    explain(hint ?? "");
    byId("preview").replaceChildren(...recommendations.map((item) => card(item)));
    byId("preview-note").textContent = recommendations.length ? "" : "No item qualifies.";
  };
  return load(async (signal) => fetchPreview(typedScenario(), { text: byId("preview-text").value, signal }), show);
}

async function save() {
  const name = typedDraft().name.trim();
  const isTaken = name !== state.scenario && saved.scenarios.has(name);
  if (isTaken && !(await ask(`There is a scenario ${name} already. Pages show it now.`, "Replace it"))) return;
  const put = async () => call(pathOf("scenarios", name), { method: "PUT", body: typedScenario() });
  if (!(await write(put, `Saved the scenario ${name}. Pages show it from now on.`))) return;
  drafts.delete(state.scenario);
  drafts.delete(name);
  announce(["storefront"]);
  go({ scenario: name });
}

async function remove() {
  const name = state.scenario;
  if (!(await ask(`Pages that ask for the scenario ${name} will fail once it is deleted.`, "Delete it"))) return;
  if (!(await write(() => call(pathOf("scenarios", name), { method: "DELETE" }), `Deleted the scenario ${name}.`)))
    return;
  drafts.delete(name);
  announce(["storefront"]);
  go({ scenario: "" });
}

export function showScenario() {
  const name = state.scenario;
  const scenario = saved.scenarios.get(name);
  const others = [...saved.scenarios.keys()].filter((other) => other !== name);
  byId("scenario-title").textContent = scenario ? `Scenario ${name}` : "New scenario";
  byId("scenario-filter").placeholder = exampleFilter();
  setOptions(byId("scenario-fill"), [["", "nothing"], ...others.map((other) => [other])]);
  for (const [box, value] of Object.entries(drafts.get(name) ?? draftOf(name, scenario ?? NEW_SCENARIO))) {
    Object.assign(form.elements.namedItem(box) ?? {}, { value });
  }
  byId("preview").replaceChildren();
  showStatus();
  preview();
}

export function startScenarioForm() {
  const later = afterTyping(preview);
  form.oninput = () => {
    noteEdit();
    later();
  };
  byId("preview-text").oninput = later;
  onSubmit(form, save);
  byId("delete-scenario").onclick = remove;
  byId("discard-scenario").onclick = () => {
    drafts.delete(state.scenario);
    announce(["storefront"]);
  };
  addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
  bindBox("preview-user", "user");
  bindBox("preview-item", "item");
  watch(["user", "item"], preview);
}

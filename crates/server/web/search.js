// Searching by a text or a picture, as far as the model's encoders allow.

import { call } from "./api.js";
import { bindBox } from "./boxes.js";
import { byId, element } from "./dom.js";
import { server } from "./model.js";
import { warn } from "./notices.js";
import { go, state, watch } from "./state.js";

/** A larger file would be near the server's limit once it is in base64. */
const MOST_BYTES = 4 << 20;
const SHRUNK_WIDTH = 1024;

/** @type {Map<string, string>} `data:` URLs by the name of their file, since they are too long for the address. */
const pictures = new Map();

/** Undefined also if the address came from another tab. */
export const chosenPicture = () => pictures.get(state.picture);

const encoders = () => Object.values(server.model.encoders ?? {});

/** The fields that the demo's encoder compares letters with. Undefined for one that knows what words mean. */
export const fieldsMatchedByLetters = () => encoders().find(({ provider }) => provider === "demo")?.text;

/** The runs of three letters in each word. @param {string} text */
const trigramsByWord = (text) =>
  (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).map((word) =>
    Array.from(word, (_, at) => ` ${word} `.slice(at, at + 3)),
  );

/** Whether a word of the query has half of its letters in a word of the item. @param {import("./api.js").Item} item */
export function sharesLetters(item) {
  const words = trigramsByWord((fieldsMatchedByLetters() ?? []).map((name) => item.fields?.[name]).join(" "));
  return trigramsByWord(state.search).some((typed) =>
    words.some((word) => 2 * typed.filter((run) => word.includes(run)).length >= typed.length),
  );
}

/** @param {File} file */
async function shrunk(file) {
  const bitmap = await createImageBitmap(file, { resizeWidth: SHRUNK_WIDTH, resizeQuality: "high" });
  const canvas = new OffscreenCanvas(bitmap.width, bitmap.height);
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
  return canvas.convertToBlob();
}

/** @param {Blob} blob @returns {Promise<string>} */
const dataUrl = (blob) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });

/** @param {File} file */
async function searchByPicture(file) {
  pictures.set(file.name, await dataUrl(file.size > MOST_BYTES ? await shrunk(file) : file));
  await go({ picture: file.name, search: "", item: "" }, { again: true });
}

function showQuery() {
  const image = chosenPicture();
  byId("end-search").hidden = !state.search && !state.picture;
  byId("query-picture").replaceChildren(...(image ? [element("img", { src: image, alt: "" })] : []));
}

async function showWhatIsOffered() {
  const byLetters = fieldsMatchedByLetters();
  const box = byId("query");
  byId("search-form").hidden = encoders().length === 0;
  byId("choose-picture").hidden = !encoders().some(({ image }) => image);
  box.placeholder = byLetters
    ? `Search for a word of a ${byLetters.join(" or ")}`
    : "Describe what you are looking for";
  // An encoder that names neither reads its text through a template.
  box.hidden = !encoders().some(({ text, image }) => text || !image);
  if (!encoders().length || !box.hidden) return;
  // A column made of pictures alone may still come from a model that reads text too, as CLIP does.
  const trial = call("search", { body: { text: "a red hat", num_recommendations: 1 }, isQuiet: true });
  box.hidden = await trial.then(
    () => false,
    () => true,
  );
}

export function startSearch() {
  bindBox("query", "search", { picture: "", item: "" });
  byId("end-search").onclick = () => go({ search: "", picture: "", item: "" });
  const chooser = byId("picture-file");
  byId("choose-picture").onclick = () => chooser.click();
  chooser.onchange = () => {
    const [file] = chooser.files;
    // Otherwise choosing the same file again would do nothing.
    chooser.value = "";
    if (file) searchByPicture(file).catch(() => warn(`${file.name} cannot be read.`));
  };
  watch(["search", "picture"], showQuery);
  watch([], showWhatIsOffered);
}

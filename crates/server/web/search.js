// Searching by a text or a picture, as far as the model's encoders allow.

import { call } from "./api.js";
import { afterTyping, byId, element } from "./dom.js";
import { state, update, watch } from "./state.js";

/** @typedef {{text?: string, image?: string, fileName?: string}} Query `image` is a `data:` URL. */

/** A larger file would be near the server's limit once it is in base64. */
const MOST_BYTES = 4 << 20;
const SHRUNK_WIDTH = 1024;

/** @param {Query | null} query */
const choose = (query) => update({ query, focus: null });

function searchTyped() {
  const text = byId("query").value.trim();
  if (text !== (state.query?.text ?? "")) choose(text ? { text } : null);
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
  const image = await dataUrl(file.size > MOST_BYTES ? await shrunk(file) : file);
  byId("query").value = "";
  await choose({ image, fileName: file.name });
}

function showQuery() {
  const image = state.query?.image;
  byId("end-search").hidden = !state.query;
  byId("query-picture").replaceChildren(...(image ? [element("img", { src: image, alt: "" })] : []));
}

/** A column made of pictures alone may still come from a model that reads text too, as CLIP does. */
const answersText = () => call("search", { text: "a red hat", num_recommendations: 1 }).then(() => true, () => false);

/** @param {import("./api.js").Model} model */
export function startSearch(model) {
  const encoders = Object.values(model.encoders ?? {});
  byId("search-form").hidden = encoders.length === 0;
  // An encoder that names neither reads its text through a template.
  byId("query").hidden = !encoders.some(({ text, image }) => text || !image);
  if (encoders.length && byId("query").hidden) answersText().then((does) => (byId("query").hidden = !does));
  byId("choose-picture").hidden = !encoders.some(({ image }) => image);

  byId("query").oninput = afterTyping(searchTyped);
  byId("search-form").onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const text = byId("query").value.trim();
    if (text) choose({ text });
  };
  byId("end-search").onclick = () => {
    byId("query").value = "";
    choose(null);
  };
  const chooser = byId("picture-file");
  byId("choose-picture").onclick = () => chooser.click();
  chooser.onchange = () => {
    const [file] = chooser.files;
    // Otherwise choosing the same file again would do nothing.
    chooser.value = "";
    if (file) searchByPicture(file).catch(() => (byId("list-error").textContent = `${file.name} cannot be read.`));
  };
  watch(["query"], showQuery);
}

// An item's picture, or its initials until one has loaded.

import { itemPath, request } from "./api.js";
import { PICTURE_URL, catalog, fieldValue } from "./catalog.js";
import { element } from "./dom.js";

/** @typedef {import("./api.js").Item} Item */

/** @type {Map<string, Promise<string>>} */
const blobUrls = new Map();

/** An `<img>` cannot send a key, so a file is fetched first. @param {Item} item */
function fileUrl(item) {
  const path = `${itemPath(item)}/image`;
  const url = blobUrls.get(path) ?? request(path).then(async (reply) => URL.createObjectURL(await reply.blob()));
  blobUrls.set(path, url);
  return url;
}

/** @param {Item} item */
function initials(item) {
  const words = fieldValue(item, catalog.title)?.match(/\p{L}[\p{L}'’]*/gu);
  if (!words) return [...String(item.item_id)].slice(-3).join("");
  return words.slice(0, 2).map((/** @type {string} */ word) => [...word][0].toUpperCase()).join("");
}

/** @param {Item} item */
const hue = (item) =>
  [...String(item.item_id)].reduce((sum, letter) => (sum * 31 + 47 * letter.charCodeAt(0)) % 360, 0);

/** @param {Item} item */
export function picture(item) {
  const frame = element("span", { className: "picture placeholder", ariaHidden: "true" }, initials(item));
  frame.style.setProperty("--hue", String(hue(item)));
  const [address] = [fieldValue(item, catalog.picture)].flat();
  if (!address) return frame;
  const image = element("img", { alt: "" });
  image.onload = () => {
    frame.classList.remove("placeholder");
    frame.replaceChildren(image);
  };
  if (PICTURE_URL.test(address)) image.src = address;
  else fileUrl(item).then((url) => (image.src = url), () => {});
  return frame;
}

// An item's picture, or its initials until one has loaded.

import { pathOf, request } from "./api.js";
import { catalog, fieldValue, PICTURE_URL } from "./catalog.js";
import { element } from "./dom.js";

/** @typedef {import("./api.js").Item} Item */

/** @type {Map<string, Promise<string>>} */
const blobUrls = new Map();

/** An `<img>` cannot send a key, so a file is fetched first. @param {Item} item */
function fileUrl(item) {
  const path = `${pathOf("items", item.item_id)}/image`;
  const url = blobUrls.get(path) ?? request(path, { isQuiet: true }).then((file) => URL.createObjectURL(file));
  blobUrls.set(path, url);
  // The server may have it later.
  url.catch((error) => error.status === 404 || blobUrls.delete(path));
  return url;
}

/** @param {Item} item */
function initials(item) {
  const words = fieldValue(item, catalog.title)?.match(/\p{L}[\p{L}'’]*/gu);
  if (!words) return [...String(item.item_id)].slice(-3).join("");
  return words
    .slice(0, 2)
    .map((/** @type {string} */ word) => [...word][0].toUpperCase())
    .join("");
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
  const url = PICTURE_URL.test(address) ? Promise.resolve(address) : fileUrl(item);
  url.then(
    (src) => Object.assign(image, { src }),
    () => {},
  );
  return frame;
}

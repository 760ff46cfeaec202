// The request behind the list, as a command.

import { currentKey } from "./api.js";
import { byId } from "./dom.js";

const FEEDBACK_MS = 1500;

/** @param {string} text */
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {string} path @param {object} body @param {string} [pictureFile] To be sent as `image`. */
export function showCurl(path, body, pictureFile) {
  const members = Object.entries(body)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `"${name}": ${JSON.stringify(value)}`)
    .join(", ");
  // A picture is too long for an argument. curl drops the line breaks of base64.
  const feed = (/** @type {string} */ name) =>
    `{ echo '{"image": "'; base64 < ${shellQuoted(name)}; printf %s ${shellQuoted(`", ${members}}`)}; } |`;
  const lines = [
    ...(pictureFile ? [feed(pictureFile)] : []),
    `curl ${shellQuoted(new URL(path, location.href).href)}`,
    ...(currentKey() ? ['-H "Authorization: Bearer $ALSIKE_API_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    `-d ${pictureFile ? "@-" : shellQuoted(`{${members}}`)}`,
  ];
  byId("curl").textContent = lines.join(" \\\n  ");
}

export function startCurl() {
  const button = byId("copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(byId("curl").textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers offer no clipboard to a page that came over plain HTTP from another machine.
      getSelection()?.selectAllChildren(byId("curl"));
      button.textContent = "Selected: press Ctrl+C";
    }
    setTimeout(() => button.replaceChildren("Copy"), FEEDBACK_MS);
  };
}

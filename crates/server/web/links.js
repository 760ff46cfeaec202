// Links to other views. They can be copied or opened in a new tab, and always lead on from the present view.

import { element } from "./dom.js";
import { addressOf, go } from "./state.js";

/**
 * @param {Partial<import("./state.js").State>} changes
 * @param {Partial<HTMLAnchorElement>} properties
 * @param {...(Node | string)} content
 */
export function link(changes, properties, ...content) {
  const anchor = element("a", { ...properties, href: addressOf(changes) }, ...content);
  for (const event of ["pointerenter", "pointerdown", "focus"]) {
    anchor.addEventListener(event, () => anchor.setAttribute("href", addressOf(changes)));
  }
  anchor.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return anchor;
}

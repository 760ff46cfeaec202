// Small helpers for building the page. Strings only ever become text nodes.

const TYPING_PAUSE_MS = 250;

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Calls `action` when typing pauses. @param {() => unknown} action */
export function afterTyping(action) {
  let timer = 0;
  const later = () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_PAUSE_MS);
  };
  return Object.assign(later, { cancel: () => clearTimeout(timer) });
}

/** @param {HTMLFormElement} form @param {() => unknown} action */
export function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

/**
 * Keeps the choice if it is still among the options.
 * @param {HTMLSelectElement} select @param {string[][]} options Each is a value and its label.
 */
export function setOptions(select, options) {
  const chosen = select.value;
  select.replaceChildren(...options.map(([value, label]) => element("option", { value }, label ?? value)));
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}

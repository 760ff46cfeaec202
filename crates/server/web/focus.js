// Keeps the keyboard's place when the control that had it is replaced or hidden, and keeps a double click or a held
// key from reaching the control that takes its place.

/** @typedef {{control: HTMLElement, ancestors: HTMLElement[], row: number, item?: string}} Place */

/** @type {Place | null} */
let place = null;

/** @param {Element | null | undefined} node */
const isUsable = (node) => Boolean(node?.isConnected && node.checkVisibility() && !node.closest("[inert], :disabled"));

/** @param {HTMLElement} control @returns {Place} */
function placeOf(control) {
  const ancestors = [];
  for (let node = control.parentElement; node; node = node.parentElement) ancestors.push(node);
  const row = /** @type {HTMLElement | null} */ (control.closest("li[data-id]"));
  return {
    control,
    ancestors,
    row: row ? [...(row.parentElement?.children ?? [])].indexOf(row) : -1,
    item: row?.dataset.id,
  };
}

/**
 * The same control of the same item, or else the title of the item in its place, or else the nearest heading.
 * @param {Place} place
 */
function successor({ control, ancestors, row, item }) {
  const list = row < 0 ? undefined : ancestors.find((node) => node.isConnected && node.matches("ul, ol"));
  const rows = /** @type {HTMLElement[]} */ ([...(list?.children ?? [])]);
  const twins = [...(rows.find((other) => other.dataset.id === item)?.querySelectorAll("a, button") ?? [])];
  const headings = ancestors.flatMap((node) => [...node.querySelectorAll("h2")]);
  const candidates = [
    control,
    twins.find((twin) => twin.className === control.className),
    rows[Math.min(row, rows.length - 1)]?.querySelector("a, button"),
    ...headings,
  ];
  return /** @type {HTMLElement | undefined} */ (candidates.find(isUsable));
}

function restore() {
  const active = document.activeElement;
  if (!place || (active !== document.body && isUsable(active)) || document.querySelector("dialog[open]")) return;
  // The list that is being loaded may have the control again.
  if (place.ancestors.some((node) => node.isConnected && node.ariaBusy === "true")) return;
  const next = successor(place);
  if (next?.matches("h2")) next.tabIndex = -1;
  next?.focus({ preventScroll: true });
}

export function keepFocus() {
  document.addEventListener("focusin", ({ target }) => {
    if (target instanceof HTMLElement && !target.closest("dialog")) place = placeOf(target);
  });
  document.addEventListener("pointerdown", () => {
    place = null;
  });
  new MutationObserver(restore).observe(document.body, {
    subtree: true,
    childList: true,
    attributeFilter: ["hidden", "inert", "aria-busy", "disabled", "open"],
  });
  /** @param {Event} event */
  const dropRepeat = (event) => {
    if (!(event.target instanceof Element && event.target.closest("li a, li button, dialog button"))) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", (event) => event.detail > 1 && dropRepeat(event), true);
  document.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && dropRepeat(event), true);
}

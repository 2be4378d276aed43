// Small helpers for elements and numbers. Text always enters the page as text nodes, never as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

const grouping = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

/** @param {number} value */
export function count(value) {
  return grouping.format(value);
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = (100 * part) / whole;
  return share > 0 && share < 0.05 ? "<0.1%" : `${(share || 0).toFixed(1)}%`;
}

/**
 * A cell with a bar behind its text.
 * @param {string} text
 * @param {number} share from 0 to 1
 * @param {"bar" | "heat"} kind
 */
export function meter(text, share, kind) {
  const node = element("span", `meter ${kind}`, text);
  node.style.setProperty("--share", String(share || 0));
  return node;
}

/**
 * A name with its colour.
 * @param {import("./data.d.ts").Scope} scope
 */
export function scopeName(scope) {
  const node = element("span", "scope", scope.name);
  node.style.setProperty("--hue", String(scope.hue));
  node.title = scope.name;
  return node;
}

/**
 * Shows the tooltip near a point of the window.
 * @param {number} x @param {number} y
 * @param {string[]} lines the first is the heading; none hides the tooltip
 */
export function tooltip(x, y, lines) {
  const box = byId("tooltip");
  box.hidden = lines.length === 0;
  box.replaceChildren(...lines.map((line) => element("div", "", line)));
  const isLow = y + 18 + box.offsetHeight > innerHeight;
  box.style.left = `${clamp(x + 14, 4, innerWidth - box.offsetWidth - 20)}px`;
  box.style.top = `${isLow ? y - box.offsetHeight - 10 : y + 18}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

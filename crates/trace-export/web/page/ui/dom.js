// Small helpers for elements. Text always enters the page as text nodes, never as markup.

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

/** @param {string} className @param {() => void} action @param {...(Node | string)} children */
export function button(className, action, ...children) {
  const node = element("button", className, ...children);
  node.onclick = action;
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

/** Whether a key is meant for a text field or a menu, or is a shortcut of the browser. @param {KeyboardEvent} event */
export function isKeyTaken(event) {
  const isTyping = event.target instanceof Element && event.target.matches('input[type="search"], select');
  return isTyping || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented;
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

/** Text that may be cut off, with the whole of it on hover. @param {string} text @param {string} [whole] */
export function titled(text, whole = text) {
  const node = element("span", "", text);
  node.title = whole;
  return node;
}

/** A name with its colour. @param {import("../data.d.ts").Scope} scope */
export function scopeName(scope) {
  const node = titled(scope.short, scope.name);
  node.className = "scope";
  node.style.setProperty("--hue", String(scope.hue));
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
  box.style.left = `${Math.max(4, Math.min(x + 14, innerWidth - box.offsetWidth - 8))}px`;
  box.style.top = `${isLow ? y - box.offsetHeight - 10 : y + 18}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/** Tells the user what is going on, or why something could not be done. @param {string} text */
export function status(text) {
  byId("status").textContent = text;
}

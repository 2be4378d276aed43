// The flame graph, with callers on top.

import { byId, count, element, hideTooltip, percent, tooltip } from "#dom";

/** @import {Selection} from "#selection" */
/** @import {Frame, View} from "./data.d.ts" */

/** Frames below this share of the width appear once they are zoomed into. */
const NARROWEST = 0.001;

/** @param {Frame} a @param {Frame} b */
function overlap(a, b) {
  return a[2] < b[2] + b[3] && b[2] < a[2] + a[3];
}

/** @param {View} view @param {Selection} selection @param {string} unit */
export function showFlame({ flame, scopes, total }, selection, unit) {
  const holder = byId("flame");
  const reset = byId("flame-reset");
  /** @type {Frame} */
  const everything = [0, -1, 0, total];
  /** @type {Map<Frame, HTMLElement>} */
  let drawn = new Map();

  function highlight() {
    const chosen = selection.current.scope;
    holder.classList.toggle("has-choice", chosen !== null);
    drawn.forEach((button, [scope]) => (button.ariaPressed = String(scope === chosen)));
  }

  /** Only one frame is a tab stop; the arrow keys reach the others. @param {Frame | undefined} frame */
  function moveTo(frame) {
    if (!frame) return;
    drawn.forEach((button, each) => (button.tabIndex = each === frame ? 0 : -1));
    drawn.get(frame)?.focus();
    selection.chooseScope(frame[0]);
  }

  /** @param {KeyboardEvent} event @param {Frame} frame */
  function key(event, frame) {
    const atDepth = (/** @type {number} */ step) => [...drawn.keys()].filter((each) => each[1] === frame[1] + step);
    const beside = (/** @type {number} */ step) => atDepth(0)[atDepth(0).indexOf(frame) + step];
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowUp: () => moveTo(atDepth(-1).find((each) => overlap(each, frame))),
      ArrowDown: () => moveTo(atDepth(1).find((each) => overlap(each, frame))),
      ArrowLeft: () => moveTo(beside(-1)),
      ArrowRight: () => moveTo(beside(1)),
      Enter: () => zoomInto(frame),
    };
    if (actions[event.key]) event.preventDefault();
    actions[event.key]?.();
  }

  /** @param {Frame} frame */
  function zoomInto(frame) {
    draw(frame);
    moveTo(frame);
  }

  /** @param {Frame} frame @param {Frame} zoomed */
  function button(frame, zoomed) {
    const [scope, depth, start, weight] = frame;
    const { name, source, hue } = scopes[scope];
    const node = element("button", "frame", element("span", "", name));
    const facts = `${count(weight)} ${unit}, ${percent(weight, total)}`;
    node.ariaLabel = `${name}, ${facts}`;
    node.tabIndex = -1;
    node.style.setProperty("--hue", String(hue));
    node.style.setProperty("--depth", String(depth));
    node.style.left = `${Math.max(0, (start - zoomed[2]) / zoomed[3]) * 100}%`;
    node.style.width = `${Math.min(1, weight / zoomed[3]) * 100}%`;
    node.onclick = () => moveTo(frame);
    node.ondblclick = () => zoomInto(frame);
    node.onkeydown = (event) => key(event, frame);
    node.onpointermove = (event) => tooltip(event.clientX, event.clientY, [name, facts, source ?? ""]);
    return node;
  }

  /** @param {Frame} zoomed */
  function draw(zoomed) {
    const inSight = flame.filter((frame) => overlap(frame, zoomed) && frame[3] >= zoomed[3] * NARROWEST);
    drawn = new Map(inSight.map((frame) => [frame, button(frame, zoomed)]));
    holder.replaceChildren(element("div", "frames", ...drawn.values()));
    holder.querySelector("button")?.setAttribute("tabindex", "0");
    reset.hidden = zoomed === everything;
    highlight();
  }

  holder.onpointerleave = hideTooltip;
  reset.onclick = () => draw(everything);
  selection.onChange(highlight);
  draw(everything);
}

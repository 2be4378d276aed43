// The flame graph, with callers on top.

import { page } from "#parts";
import { byId, element, hideTooltip, tooltip } from "#ui/dom";
import { count, percent } from "#ui/numbers";

/** @import {App} from "#main" */
/** @import {Frame} from "../data.d.ts" */

/** Frames below this share of the width appear once they are zoomed into. */
const NARROWEST = 0.001;

/** @param {Frame} a @param {Frame} b */
function overlap(a, b) {
  return a[2] < b[2] + b[3] && b[2] < a[2] + a[3];
}

/** @param {App} app */
export function showFlame({ view: { flame, scopes, total }, selection, search }) {
  const holder = byId("flame");
  const reset = byId("flame-reset");
  /** @type {Frame} */
  const everything = [0, -1, 0, total];
  /** @type {Map<Frame, HTMLElement>} */
  let drawn = new Map();

  function highlight() {
    const chosen = selection.current.scope;
    drawn.forEach((button, [scope]) => {
      const isFound = search.found.scope.has(scope);
      button.ariaPressed = String(scope === chosen);
      button.classList.toggle("found", isFound);
      button.classList.toggle("dimmed", (search.isActive || chosen !== null) && scope !== chosen && !isFound);
    });
  }

  /** Brings the widest frame of the selection into sight, even if it is too narrow or outside the zoom. */
  function followSelection() {
    const own = flame.filter(([scope]) => scope === selection.current.scope).sort((a, b) => b[3] - a[3]);
    if (own.length > 0 && !own.some((frame) => drawn.has(frame)))
      draw(own[0][3] >= total * NARROWEST ? everything : own[0]);
    highlight();
    if (!holder.contains(document.activeElement))
      holder.querySelector('[aria-pressed="true"]')?.scrollIntoView({ block: "nearest" });
  }

  /** Only one frame is a tab stop; the arrow keys reach the others. @param {Frame | undefined} frame */
  function moveTo(frame) {
    if (!frame) return;
    drawn.forEach((button, each) => (button.tabIndex = each === frame ? 0 : -1));
    drawn.get(frame)?.focus();
    selection.choose("scope", frame[0]);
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
    const { name, short, source, hue } = scopes[scope];
    const node = element("button", "frame", element("span", "", short));
    const facts = `${count(weight)} ${page.unit}, ${percent(weight, total)}`;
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
  draw(everything);
  selection.onChange(followSelection);
  search.onChange(highlight);
}

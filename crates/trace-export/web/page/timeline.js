// The timeline's mouse and keyboard.

import { byId, count, element, hideTooltip, inputById, percent, tooltip } from "#dom";
import { GUTTER, Viewport, arrange, firstWhere, nearest } from "#lanes";
import { Painter } from "#painter";
import { STATES, stateShares } from "#states";

/** @import {Lane} from "#lanes" */
/** @import {Selection} from "#selection" */
/** @import {Slice, View} from "./data.d.ts" */

/** How many pixels the pointer may be off, or move during a click. */
const SLACK = 3;

export class Timeline {
  #canvas = element("canvas", "");
  #spacer = element("div", "");
  #scroller = element("div", "scroller", this.#canvas, this.#spacer);
  /** @type {Lane[]} */
  #lanes = [];
  /** @type {{lane: Lane, slice: Slice} | null} */
  #cursor = null;
  #isStale = false;

  /** @param {View} view @param {Selection} selection @param {string} unit */
  constructor(view, selection, unit) {
    this.view = view;
    this.selection = selection;
    this.unit = unit;
    this.viewport = new Viewport(view.timeline.length);
    this.painter = new Painter(this.#canvas, view, this.viewport, unit);

    const scroller = this.#scroller;
    scroller.tabIndex = 0;
    scroller.role = "application";
    scroller.ariaLabel = "Timeline. Arrow keys choose a slice, Enter zooms to it, W and S zoom, A and D pan.";
    scroller.onscroll = () => this.redraw();
    scroller.onkeydown = (event) => this.#key(event);
    byId("timeline").replaceChildren(scroller);
    new ResizeObserver(() => this.redraw()).observe(scroller);
    this.#listenToPointer();
    this.#wireControls();
    selection.onChange(() => {
      if (this.#cursor?.slice[2] !== selection.current.scope) this.#cursor = null;
      this.redraw();
    });
  }

  /** Draws once, however many changes come before the next frame. */
  redraw() {
    if (!this.#isStale) requestAnimationFrame(() => this.#isStale && this.#draw());
    this.#isStale = true;
  }

  #draw() {
    this.#isStale = false;
    if (!this.#canvas.isConnected) return;
    const chosen = { scope: this.selection.current.scope, slice: this.#cursor?.slice ?? null };
    this.painter.paint(this.#lanes, this.#scroller.scrollTop, chosen);
    const [begin, end] = [this.viewport.begin, this.viewport.begin + this.viewport.length].map(Math.round);
    byId("window").textContent = `${count(begin)} to ${count(end)} ${this.unit}`;
  }

  #wireControls() {
    const { tracks } = this.view.timeline;
    const [scopes, states, others] = ["show-scopes", "show-states", "show-others"].map(inputById);
    const detailed = tracks.filter((track) => track.detailed);
    const hasChoice = detailed.length > 0 && detailed.length < tracks.length;
    byId("others-control").hidden = !hasChoice;
    byId("states-control").hidden = tracks.every((track) => track.states === "");
    const rearrange = () => {
      const shown = { scopes: scopes.checked, states: states.checked };
      const { lanes, height } = arrange(hasChoice && !others.checked ? detailed : tracks, shown);
      this.#lanes = lanes;
      this.#cursor = null;
      this.#scroller.style.setProperty("--content", `${height + this.painter.header}px`);
      this.#draw();
    };
    [scopes, states, others].forEach((box) => (box.onchange = rearrange));
    byId("zoom-in").onclick = () => this.#zoom(0.5);
    byId("zoom-out").onclick = () => this.#zoom(2);
    byId("zoom-fit").onclick = () => this.#zoom(Infinity);
    rearrange();
  }

  #listenToPointer() {
    const canvas = this.#canvas;
    let dragged = 0;
    canvas.onpointerdown = (event) => {
      dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const { clientX, clientY, offsetX, offsetY } = event;
      if (event.buttons === 0) return tooltip(clientX, clientY, this.#describe(offsetX, offsetY));
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.#scroller.scrollTop -= event.movementY;
      this.#pan(-event.movementX);
      hideTooltip();
    };
    canvas.onpointerleave = hideTooltip;
    canvas.onclick = (event) => {
      if (dragged > SLACK) return;
      const lane = this.#laneAt(event.offsetY);
      const slice = lane && this.#sliceAt(lane, event.offsetX);
      if (lane && slice) this.#choose(lane, slice);
      else this.selection.clear();
    };
    canvas.ondblclick = () => this.#zoomToCursor();
    canvas.onwheel = (event) => {
      const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
      // A pinch on a touchpad arrives as Ctrl and the wheel.
      if (event.ctrlKey || event.metaKey) this.#zoom(1.004 ** event.deltaY, this.viewport.time(event.offsetX));
      else if (Math.abs(sideways) >= Math.abs(event.deltaY)) this.#pan(sideways);
      else return;
      event.preventDefault();
    };
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      w: () => this.#zoom(0.7),
      s: () => this.#zoom(1 / 0.7),
      a: () => this.#pan(-120),
      d: () => this.#pan(120),
      0: () => this.#zoom(Infinity),
      Enter: () => this.#zoomToCursor(),
      ArrowLeft: () => this.#step(0, -1),
      ArrowRight: () => this.#step(0, 1),
      ArrowUp: () => this.#step(-1, 0),
      ArrowDown: () => this.#step(1, 0),
    };
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  /** @param {number} factor @param {number} [fixed] */
  #zoom(factor, fixed) {
    const { begin, length } = this.viewport;
    const cursor = this.#cursor?.slice;
    const middle = cursor ? cursor[0] + cursor[1] / 2 : -1;
    this.viewport.zoom(factor, fixed ?? (middle >= begin && middle <= begin + length ? middle : begin + length / 2));
    this.redraw();
  }

  /** @param {number} pixels */
  #pan(pixels) {
    this.viewport.pan(pixels);
    this.redraw();
  }

  #zoomToCursor() {
    if (!this.#cursor) return;
    const [begin, length] = this.#cursor.slice;
    this.viewport.set(begin - length * 0.1 - 10, length * 1.2 + 20);
    this.redraw();
  }

  /** Moves the cursor and keeps it in sight. @param {number} down @param {number} right */
  #step(down, right) {
    const { viewport } = this;
    const lanes = this.#lanes.filter((lane) => lane.slices.length > 0);
    const cursor = this.#cursor;
    const lane = cursor ? lanes[lanes.indexOf(cursor.lane) + down] : lanes[0];
    if (!lane) return;
    const from = cursor ? cursor.slice[0] + cursor.slice[1] / 2 : viewport.begin;
    const slice = lane.slices[cursor && !down ? lane.slices.indexOf(cursor.slice) + right : nearest(lane.slices, from)];
    if (!slice) return;
    if (slice[0] > viewport.begin + viewport.length || slice[0] + slice[1] < viewport.begin) {
      viewport.set(slice[0] - viewport.length / 2, viewport.length);
    }
    const scroller = this.#scroller;
    const lowest = lane.top + lane.height + this.painter.header - scroller.clientHeight;
    scroller.scrollTop = Math.max(lowest, Math.min(scroller.scrollTop, lane.top));
    this.#choose(lane, slice);
    byId("spoken").textContent = this.#describeSlice(slice).join(". ");
  }

  /** @param {Lane} lane @param {Slice} slice */
  #choose(lane, slice) {
    this.#cursor = { lane, slice };
    this.selection.chooseScope(slice[2]);
  }

  /** @param {number} y */
  #laneAt(y) {
    const offset = y - this.painter.header + this.#scroller.scrollTop;
    const lane = this.#lanes[firstWhere(this.#lanes, (each) => each.top + each.height > offset)];
    return y >= this.painter.header && lane?.top <= offset ? lane : undefined;
  }

  /** @param {Lane} lane @param {number} x */
  #sliceAt({ slices }, x) {
    const { viewport } = this;
    const slice = slices[nearest(slices, viewport.time(x))];
    const isHit = slice && viewport.x(slice[0]) - SLACK <= x && x <= viewport.x(slice[0] + slice[1]) + SLACK;
    return isHit ? slice : undefined;
  }

  /** @param {Slice} slice */
  #describeSlice([begin, length, scope, merged, cutOff]) {
    const { name, source } = this.view.scopes[scope];
    return [
      name,
      length > 0 ? `${count(length)} ${this.unit}, from ${count(begin)}` : `At ${count(begin)} ${this.unit}`,
      merged > 1 ? `${count(merged)} short slices merged, named after the longest` : "",
      cutOff ? "Cut off: the trace does not hold its end" : "",
      source ?? "",
    ].filter(Boolean);
  }

  /** @param {number} x @param {number} y */
  #describe(x, y) {
    if (x < GUTTER) return [];
    const { occupancy, occupancyWidth, stateWidth, losses } = this.view.timeline;
    const [time, next] = [this.viewport.time(x), this.viewport.time(x + 1)];
    const lane = this.#laneAt(y);
    const slice = lane && this.#sliceAt(lane, x);
    if (slice) return this.#describeSlice(slice);

    const lines = losses.filter(([begin, end]) => begin <= next && time <= end).map(([, , cause]) => `Lost: ${cause}`);
    const waves = occupancy[Math.floor(time / occupancyWidth)];
    if (y < this.painter.header && waves !== undefined) lines.push(`${count(waves)} waves resident`);
    if (lane?.kind === "states") {
      const shares = stateShares(lane.track.states, time / stateWidth, next / stateWidth);
      lines.push(...STATES.flatMap((state, index) => (shares[index] ? [`${state} ${percent(shares[index], 1)}`] : [])));
    }
    return lines.length > 0 ? [`At ${count(Math.round(time))} ${this.unit}`, ...lines] : [];
  }
}

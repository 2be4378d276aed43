// The timeline's panel: its controls, mouse and keyboard.

import { page } from "#parts";
import { numbersIn } from "#state";
import { describeItem, describePoint, describeScene } from "#timeline/describe";
import { INSTRUCTIONS, arrange } from "#timeline/lanes";
import { Painter } from "#timeline/paint";
import { Palette } from "#timeline/palette";
import { HEADER, Scene, occurrenceOf, subjectOf } from "#timeline/scene";
import { GUTTER, Viewport } from "#timeline/viewport";
import { byId, element, hideTooltip, inputById, isKeyTaken, tooltip } from "#ui/dom";
import { clamp, count } from "#ui/numbers";

/** @import {App} from "#main" */
/** @import {Lane} from "#timeline/lanes" */
/** @import {Item} from "#timeline/scene" */

/** How many pixels the pointer may move during a click. */
const SLACK = 3;
const KEY_ZOOM = 0.7;
const KEY_PAN = 120;
/** A click on averaged states zooms in until this many cycles are under a pixel. */
const READABLE_PER_PIXEL = 1;

export class Timeline {
  #canvas = element("canvas", "");
  #scroller = element("div", "scroller", this.#canvas, element("div", ""));
  #painter = new Painter(this.#canvas);
  /** @type {Lane[]} */
  #lanes = [];
  /** The tracks that the user has folded or unfolded. @type {Map<number, boolean>} */
  #unfolded = new Map();
  /** Where the pointer is, while it rests on the canvas. @type {PointerEvent | null} */
  #pointer = null;
  #isStale = false;
  #isMoving = false;

  /** @param {App} app */
  constructor(app) {
    const { view, state, selection, tiles, signal } = app;
    this.app = app;
    this.firstTraced = view.timeline.tracks.findIndex((track) => track.hasInstructions);
    this.viewport = new Viewport(view.timeline.length);

    const scroller = this.#scroller;
    scroller.tabIndex = 0;
    scroller.role = "application";
    scroller.ariaLabel =
      "Timeline. Arrow keys choose an instruction or a slice, Enter zooms to it, W and S zoom, A and D pan.";
    scroller.onscroll = tiles.onChange = () => this.#redraw();
    byId("timeline").replaceChildren(scroller);
    const observer = new ResizeObserver(() => this.#redraw());
    observer.observe(scroller);
    signal.addEventListener("abort", () => observer.disconnect());
    addEventListener("keydown", (event) => this.#key(event), { signal });
    const recolour = () => {
      this.#painter.palette = new Palette();
      this.#redraw();
    };
    addEventListener("themechange", recolour, { signal });

    this.#listenToPointer();
    this.#wireControls();
    this.#followWindow();
    state.watch(["window"], () => this.#followWindow(), signal);
    selection.onChange(() => this.#revealOccurrence());
  }

  /** Draws once, however many changes come before the next frame. */
  #redraw() {
    if (!this.#isStale) requestAnimationFrame(() => this.#draw());
    this.#isStale = true;
    this.#scroller.ariaBusy = "true";
  }

  #scene() {
    const { view, tiles } = this.app;
    this.viewport.width = Math.max(1, this.#canvas.clientWidth - GUTTER - 2);
    return new Scene(view, tiles, this.viewport, this.#lanes, this.#scroller.scrollTop, this.#canvas.clientHeight);
  }

  #draw() {
    const { view, selection, tiles } = this.app;
    this.#isStale = false;
    if (this.#canvas.clientWidth * this.#canvas.clientHeight === 0) return;
    const scene = this.#scene();
    const pointer = this.#pointer && this.#position(this.#pointer);
    const hovered = pointer && this.#itemAt(scene, pointer);
    this.#painter.paint(scene, selection.current, selection.occurrence, hovered);
    if (this.#pointer && pointer) {
      const lines = hovered
        ? describeItem(view, hovered)
        : pointer.x < GUTTER
          ? []
          : describePoint(scene, pointer.x, pointer.y);
      tooltip(this.#pointer.clientX, this.#pointer.clientY, lines);
    }

    const { legend, resolution } = describeScene(scene);
    byId("legend").replaceChildren(...legend);
    byId("resolution").textContent = resolution;
    byId("window").textContent =
      `${count(Math.round(this.viewport.length))} ${page.unit} from ${count(Math.round(this.viewport.begin))}`;
    this.#scroller.ariaBusy = String(tiles.isLoading);
  }

  /** @param {MouseEvent} event */
  #position({ clientX, clientY }) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  /** @param {Scene} scene @param {{x: number, y: number}} point */
  #itemAt(scene, { x, y }) {
    const lane = scene.laneAt(y);
    return lane && x >= GUTTER ? scene.itemAt(lane, this.viewport.time(x)) : null;
  }

  #wireControls() {
    const { tracks } = this.app.view.timeline;
    byId("others-control").hidden = new Set(tracks.map((track) => track.isDetailed)).size < 2;
    inputById("show-others").onchange = () => this.#arrange();
    inputById("show-scopes").onchange = () => {
      this.#unfolded.clear();
      this.#arrange();
    };
    byId("zoom-in").onclick = () => this.#zoom(0.5);
    byId("zoom-out").onclick = () => this.#zoom(2);
    byId("zoom-fit").onclick = () => this.#zoom(Infinity);
    this.#arrange();
  }

  /** Without instructions, a track's scopes are all that it has to show. @param {number} track */
  #isUnfolded(track) {
    const { tracks } = this.app.view.timeline;
    const isFirst = track === this.firstTraced;
    return this.#unfolded.get(track) ?? (inputById("show-scopes").checked || isFirst || !tracks[track].hasInstructions);
  }

  #arrange() {
    const { timeline } = this.app.view;
    const showsAll = byId("others-control").hidden || inputById("show-others").checked;
    const { lanes, height } = arrange(
      timeline,
      (track) => showsAll || timeline.tracks[track].isDetailed,
      (track) => this.#isUnfolded(track),
    );
    this.#lanes = lanes;
    this.#scroller.style.setProperty("--content", `${HEADER + height}px`);
    this.#redraw();
  }

  #followWindow() {
    // The address holds whole numbers, which would make a drag jerk.
    if (!this.#isMoving) {
      const [begin, end] = numbersIn(this.app.state.values.window, 2) ?? [0, this.viewport.whole];
      this.viewport.set(begin, end - begin);
    }
    this.#redraw();
  }

  /** Writes the viewport into the state. */
  #moved() {
    const { begin, end, length, whole } = this.viewport;
    this.#isMoving = true;
    this.app.state.set({ window: length < whole ? `${Math.round(begin)},${Math.round(end)}` : "" });
    this.#isMoving = false;
  }

  /** Scrolls to the lane of the selected occurrence, and unfolds its track if need be. */
  #revealOccurrence() {
    this.#redraw();
    const { occurrence } = this.app.selection;
    const trace = this.app.view.timeline.traces.find((each) => each.number === occurrence?.[0]);
    const slot = trace?.slots.find((each) => each.slot === occurrence?.[1]);
    if (!occurrence || !slot) return;
    const findLane = () => this.#lanes.find((lane) => lane.track === slot.track && lane.index === occurrence[2]);
    if (!findLane()) {
      this.#unfolded.set(slot.track, true);
      this.#arrange();
    }
    const lane = findLane();
    const { scrollTop, clientHeight } = this.#scroller;
    const room = clientHeight - HEADER;
    if (lane && (lane.top + lane.height <= scrollTop || lane.top >= scrollTop + room - 4))
      this.#scroller.scrollTop = lane.top - room / 2;
  }

  #listenToPointer() {
    const canvas = this.#canvas;
    let [dragged, last] = [0, { x: 0, y: 0 }];
    canvas.onpointerdown = (event) => {
      [dragged, last] = [0, this.#position(event)];
      if (event.button === 0) canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const isDrag = canvas.hasPointerCapture(event.pointerId);
      this.#pointer = isDrag ? null : event;
      this.#redraw();
      if (!isDrag) return;
      const now = this.#position(event);
      dragged += Math.abs(now.x - last.x) + Math.abs(now.y - last.y);
      this.#scroller.scrollTop -= now.y - last.y;
      this.#pan(last.x - now.x);
      last = now;
      hideTooltip();
    };
    canvas.onpointerleave = () => {
      this.#pointer = null;
      hideTooltip();
      this.#redraw();
    };
    canvas.onclick = (event) => dragged <= SLACK && event.detail < 2 && this.#click(this.#position(event));
    canvas.ondblclick = (event) => this.#position(event).x >= GUTTER && this.#zoomToOccurrence();
    canvas.onwheel = (event) => {
      const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
      // A pinch on a touchpad arrives as Ctrl and the wheel.
      if (event.ctrlKey || event.metaKey)
        this.#zoom(1.004 ** event.deltaY, this.viewport.time(this.#position(event).x));
      else if (Math.abs(sideways) >= Math.abs(event.deltaY)) this.#pan(sideways);
      else return;
      event.preventDefault();
    };
  }

  /** @param {{x: number, y: number}} point */
  #click(point) {
    const { viewport } = this;
    const scene = this.#scene();
    const [lane, item, time] = [scene.laneAt(point.y), this.#itemAt(scene, point), viewport.time(point.x)];
    if (item) return this.#choose(item);
    if (point.x < GUTTER && lane && lane.track !== null) {
      this.#unfolded.set(lane.track, !this.#isUnfolded(lane.track));
      return this.#arrange();
    }
    const isAveraged =
      (lane?.kind === "instructions" || lane?.kind === "unit") && scene.partAt(lane, time)?.piece.tile === null;
    if (!isAveraged || viewport.perPixel <= READABLE_PER_PIXEL) return this.app.selection.clear();
    const begin = Math.round(time - (point.x - GUTTER) * READABLE_PER_PIXEL);
    this.app.state.go({ window: `${begin},${begin + viewport.width * READABLE_PER_PIXEL}`, select: "", at: "" });
  }

  /** @param {Item} item */
  #choose(item) {
    const { view, state, selection } = this.app;
    const occurrence = occurrenceOf(item);
    const site = "executed" in item ? item.tile.sites[item.executed.rows.site[item.executed.row]] : null;
    const { kind, index } =
      "slice" in item
        ? subjectOf(item.trace, item.slice)
        : { kind: /** @type {const} */ ("instruction"), index: site?.instruction ?? -1 };
    state.set({ select: index < 0 ? "" : selection.key(kind, index), at: occurrence.join(",") });
    byId("spoken").textContent = describeItem(view, item).join(". ");
  }

  /** The letters work wherever the focus is. Arrows and Enter belong to what has it. @param {KeyboardEvent} event */
  #key(event) {
    /** @type {Record<string, (() => void) | undefined>} */
    const anywhere = {
      w: () => this.#zoom(KEY_ZOOM),
      s: () => this.#zoom(1 / KEY_ZOOM),
      a: () => this.#pan(-KEY_PAN),
      d: () => this.#pan(KEY_PAN),
      0: () => this.#zoom(Infinity),
    };
    /** @type {typeof anywhere} */
    const here = {
      Enter: () => this.#zoomToOccurrence(),
      ArrowLeft: () => this.#stepAlong(-1),
      ArrowRight: () => this.#stepAlong(1),
      ArrowUp: () => this.#stepAcross(-1),
      ArrowDown: () => this.#stepAcross(1),
    };
    const isHere = event.target === this.#scroller || event.target === document.body;
    const action = anywhere[event.key.toLowerCase()] ?? (isHere ? here[event.key] : undefined);
    if (!action || isKeyTaken(event)) return;
    event.preventDefault();
    action();
  }

  /** @param {number} factor @param {number} fixed by default under the pointer, else the selection, else the middle */
  #zoom(factor, fixed = this.#pointer ? this.viewport.time(this.#position(this.#pointer).x) : this.#focusTime()) {
    this.viewport.zoom(factor, clamp(fixed, this.viewport.begin, this.viewport.end));
    this.#moved();
  }

  #focusTime() {
    const item = this.#selectedItem(this.#scene());
    const [, , , begin, length] = item ? occurrenceOf(item) : [0, 0, 0, this.viewport.begin, this.viewport.length];
    return (item?.trace.offset ?? 0) + begin + length / 2;
  }

  /** @param {number} pixels */
  #pan(pixels) {
    this.viewport.pan(pixels);
    this.#moved();
  }

  /** @param {Scene} scene */
  #selectedItem(scene) {
    const { occurrence } = this.app.selection;
    return occurrence && scene.find(occurrence);
  }

  async #zoomToOccurrence() {
    const { state, occurrences } = this.app;
    const item = this.#selectedItem(this.#scene());
    if (item) state.go({ window: await occurrences.windowAround(item.trace, occurrenceOf(item)) });
  }

  /** Selects the next or previous item of the same lane, and keeps it in sight. @param {1 | -1} direction */
  async #stepAlong(direction) {
    const { viewport } = this;
    const item = this.#selectedItem(this.#scene());
    if (!item) return this.#stepAcross(1);
    const next = await this.app.occurrences.neighbour(item, direction);
    if (!next) return;
    const [, , , begin, length] = occurrenceOf(next);
    const start = next.trace.offset + begin;
    if (start >= viewport.end || start + length <= viewport.begin) {
      viewport.set(start - viewport.length / 2, viewport.length);
      this.#moved();
    }
    this.#choose(next);
  }

  /** Selects the nearest item of the next lane that has any in sight. @param {1 | -1} direction */
  #stepAcross(direction) {
    const { view, tiles } = this.app;
    const current = this.#selectedItem(this.#scene());
    const time = clamp(this.#focusTime(), this.viewport.begin, this.viewport.end - 1);
    const lanes = this.#lanes.filter((lane) => lane.kind === "spans" || lane.index === INSTRUCTIONS);
    for (let at = current ? lanes.indexOf(current.lane) + direction : 0; lanes[at]; at += direction) {
      const scrolledThere = new Scene(view, tiles, this.viewport, this.#lanes, lanes[at].top, HEADER + 1);
      const item = scrolledThere.itemAt(lanes[at], time, this.viewport.length / 2);
      if (item) return this.#choose(item);
    }
  }
}

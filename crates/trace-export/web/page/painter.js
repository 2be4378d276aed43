// Draws the timeline on a canvas.

import { clamp, count } from "#dom";
import { GUTTER, firstWhere } from "#lanes";
import { STATES, paintStates } from "#states";

/** @import {Lane, Viewport} from "#lanes" */
/** @import {Slice, View} from "./data.d.ts" */

export const AXIS = 22;
const OCCUPANCY = 44;

export class Painter {
  /** @param {HTMLCanvasElement} canvas @param {View} view @param {Viewport} viewport @param {string} unit */
  constructor(canvas, view, viewport, unit) {
    this.canvas = canvas;
    this.view = view;
    this.viewport = viewport;
    this.unit = unit;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.style = getComputedStyle(canvas);
    this.peak = view.timeline.occupancy.reduce((a, b) => Math.max(a, b), 0);
    /** The height of the part that does not scroll. */
    this.header = AXIS + (this.peak > 0 ? OCCUPANCY : 0);
  }

  /**
   * @param {Lane[]} lanes
   * @param {number} scroll
   * @param {{scope: number | null, slice: Slice | null}} chosen
   */
  paint(lanes, scroll, chosen) {
    const { canvas, pen } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (width <= GUTTER + 8) return;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    this.viewport.width = width - GUTTER - 8;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${this.style.fontFamily}`;
    pen.textBaseline = "middle";

    const first = firstWhere(lanes, (lane) => lane.top + lane.height > scroll);
    for (const lane of lanes.slice(first, firstWhere(lanes, (each) => each.top > scroll + height))) {
      const top = this.header + lane.top - scroll;
      if (lane.label) this.#fill("--shade", 0, top - 3, width, 1);
      if (lane.kind === "slices") this.#slices(lane, top, chosen);
      if (lane.kind === "states") this.#states(lane, top);
      if (lane.kind === "group") this.#fill("--shade", 0, top + 1, width, lane.height - 4);
      pen.fillStyle = this.#colour(lane.kind === "group" ? "--ink" : "--faint");
      this.#text(lane.label, 10, top + lane.height / 2 - 0.5, lane.kind === "group" ? width : GUTTER - 14);
    }
    this.#fill("--panel", 0, 0, width, this.header);
    this.#axis();
    if (this.peak > 0) this.#occupancy();
    this.#fill("--rule", 0, this.header - 1, width, 1);
    this.#losses(height);
  }

  /** @param {string} name */
  #colour(name) {
    return this.style.getPropertyValue(name).trim();
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  #fill(colour, x, y, width, height) {
    this.pen.fillStyle = this.#colour(colour);
    this.pen.fillRect(x, y, width, height);
  }

  /** Cuts the text to fit. @param {string} text @param {number} x @param {number} y @param {number} room */
  #text(text, x, y, room) {
    const start = text.slice(0, Math.ceil(room / 3));
    const width = this.pen.measureText(start).width;
    const fitting = width <= room ? start : `${start.slice(0, Math.max(0, (start.length * room) / width - 2))}…`;
    this.pen.fillText(fitting, x, y);
  }

  /** The pixels of a stretch of time, within the part in sight. @param {number} begin @param {number} end */
  #extent(begin, end) {
    const { viewport } = this;
    const [left, right] = [begin, end].map((time) => clamp(viewport.x(time), GUTTER, GUTTER + viewport.width));
    return { left, width: Math.max(1, right - left) };
  }

  /** @param {Lane} lane @param {number} top @param {{scope: number | null, slice: Slice | null}} chosen */
  #slices({ slices, height }, top, chosen) {
    const { pen, viewport } = this;
    const [tone, ink] = [this.#colour("--tone"), this.#colour("--ink")];
    let painted = -1;
    const first = firstWhere(slices, ([begin, length]) => begin + length >= viewport.begin);
    for (let at = first; at < slices.length && slices[at][0] <= viewport.begin + viewport.length; at++) {
      const [begin, length, scope, merged, cutOff] = slices[at];
      const { left, width } = this.#extent(begin, begin + length);
      const isChosen = scope === chosen.scope;
      // Many slices may share a pixel. One is enough, unless the other is what the user looks for.
      if (left + width < painted + 0.5 && !isChosen) continue;
      painted = left + width;
      pen.globalAlpha = chosen.scope === null || isChosen ? 1 : 0.45;
      pen.fillStyle = length === 0 ? ink : `hsl(${this.view.scopes[scope].hue} ${tone})`;
      const inset = merged > 1 ? 2 : 0;
      pen.fillRect(left, top + inset, width > 3 ? width - 0.5 : width, height - 1 - 2 * inset);
      if (cutOff) this.#fill("--bad", left + width - 2, top, 2, height - 1);
      if (width > 28) {
        pen.fillStyle = ink;
        this.#text(this.view.scopes[scope].name, left + 4, top + height / 2, width - 8);
      }
      if (slices[at] === chosen.slice) {
        pen.strokeStyle = ink;
        pen.strokeRect(left + 0.5, top + 0.5, width - 1, height - 2);
      }
    }
    pen.globalAlpha = 1;
  }

  /** @param {Lane} lane @param {number} top */
  #states({ track, height }, top) {
    const { begin, length, width } = this.viewport;
    const { stateWidth } = this.view.timeline;
    const scale = (/** @type {number} */ pixels) => Math.round(pixels * devicePixelRatio);
    const bytes = STATES.flatMap((state) => `${this.#colour(`--${state}`)}ff`.match(/\w\w/g) ?? []);
    const colours = new Uint32Array(Uint8Array.from(bytes, (hex) => parseInt(hex, 16)).buffer);
    const image = new ImageData(scale(width), scale(height - 1));
    paintStates(track.states, { from: begin / stateWidth, to: (begin + length) / stateWidth }, colours, image);
    this.pen.putImageData(image, scale(GUTTER), scale(top));
  }

  #axis() {
    const { pen, viewport } = this;
    const least = Math.max(1, (viewport.length * 110) / viewport.width);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5].map((factor) => factor * power).find((each) => each >= least) ?? 10 * power;
    for (let time = Math.ceil(viewport.begin / step) * step; time < viewport.begin + viewport.length; time += step) {
      const x = Math.round(viewport.x(time));
      this.#fill("--rule", x, 4, 1, this.header - 4);
      pen.fillStyle = this.#colour("--faint");
      const label = count(time);
      if (x + 5 + pen.measureText(label).width < this.canvas.clientWidth) pen.fillText(label, x + 5, AXIS / 2);
    }
    pen.fillText(this.unit, 10, AXIS / 2);
  }

  #occupancy() {
    const { pen, viewport } = this;
    const { occupancy, occupancyWidth } = this.view.timeline;
    const floor = this.header - 1;
    pen.beginPath();
    pen.moveTo(GUTTER, floor);
    occupancy.forEach((waves, column) => {
      for (const edge of [column, column + 1]) {
        const x = clamp(viewport.x(edge * occupancyWidth), GUTTER, GUTTER + viewport.width);
        pen.lineTo(x, floor - (waves / this.peak) * (OCCUPANCY - 6));
      }
    });
    pen.lineTo(GUTTER + viewport.width, floor);
    pen.fillStyle = this.#colour("--accent-soft");
    pen.strokeStyle = this.#colour("--accent");
    pen.fill();
    pen.stroke();
    pen.fillStyle = this.#colour("--ink");
    pen.fillText("Occupancy", 10, AXIS + 13);
    pen.fillStyle = this.#colour("--faint");
    this.#text(`peak ${count(Math.round(this.peak))} waves`, 10, AXIS + 28, GUTTER - 12);
  }

  /** @param {number} height */
  #losses(height) {
    const { pen, viewport } = this;
    for (const [begin, end] of this.view.timeline.losses) {
      if (end < viewport.begin || begin > viewport.begin + viewport.length) continue;
      const { left, width } = this.#extent(begin, end);
      this.#fill("--bad", left, AXIS - 3, Math.max(width, 3), 3);
      pen.globalAlpha = 0.15;
      this.#fill("--bad", left, AXIS, Math.max(width, 3), height);
      pen.globalAlpha = 1;
    }
  }
}

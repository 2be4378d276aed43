// Draws a scene's lanes: rectangles into a raster, and then text on top.

import { paintHeader } from "#timeline/paint-header";
import { paintMarks } from "#timeline/paint-marks";
import { columnsOf, mean, peak, shares } from "#timeline/overview";
import { KINDS, Palette, STATES, UNITS } from "#timeline/palette";
import { Raster } from "#timeline/raster";
import { HEADER, drawnExtent, subjectOf } from "#timeline/scene";
import { CUT_OFF, POINTS, duration, simdOf } from "#timeline/tile";
import { GUTTER } from "#timeline/viewport";
import { firstWhere, largest } from "#ui/numbers";

/** @import {Choice} from "#selection" */
/** @import {Lane} from "#timeline/lanes" */
/** @import {Item, Part, Piece, Scene} from "#timeline/scene" */
/** @import {Tile} from "#timeline/tile" */
/** @import {Occurrence} from "../data.d.ts" */

/** A narrower box gets no label. */
const LEAST_LABELLED = 34;
/** The height of a stall or wait, which lies at the foot of its lane. */
const STALL = 5;
/** Boxes wider than this get a gap after them. */
const LEAST_PARTED = 4;

/** @typedef {{text: string, colour: string, left: number, right: number, middle: number}} Label */

export class Painter {
  palette = new Palette();
  #raster = new Raster(1, 1, 1);

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
  }

  /** @param {Scene} scene @param {Choice} choice @param {Occurrence | null} occurrence @param {Item | null} hovered */
  paint(scene, choice, occurrence, hovered) {
    const { canvas, pen, palette } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) =>
      Math.round(size * devicePixelRatio),
    );
    if (width !== this.#raster.image.width || height !== this.#raster.image.height) {
      Object.assign(canvas, { width, height });
      this.#raster = new Raster(width, height, devicePixelRatio);
    }
    const frame = new Frame(scene, choice, this.#raster, palette);
    this.#raster.pixels.fill(palette.pixel("panel"));
    scene.lanes.forEach((lane) => frame.lane(lane));
    pen.putImageData(this.#raster.image, 0, 0);

    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.textBaseline = "middle";
    pen.font = `10px ${palette.font}`;
    frame.labels.forEach((label) => this.write(label));
    paintMarks(this, scene, occurrence, hovered);
    paintHeader(this, scene);
  }

  /** Cuts the text to fit. @param {Label} label */
  write({ text, colour, left, right, middle }) {
    const room = right - left;
    const start = text.slice(0, Math.ceil(room / 3));
    const width = this.pen.measureText(start).width;
    this.pen.fillStyle = this.palette.css(colour);
    this.pen.fillText(
      width <= room ? start : `${start.slice(0, Math.max(1, (start.length * room) / width - 2))}…`,
      left,
      middle,
    );
  }
}

/** The lanes of one frame. */
class Frame {
  /** @type {Label[]} */
  labels = [];
  /** The lane being drawn, and where on the canvas its trace has time 0. */
  #top = 0;
  #height = 0;
  #origin = 0;

  /** @param {Scene} scene @param {Choice} choice @param {Raster} raster @param {Palette} palette */
  constructor(scene, choice, raster, palette) {
    this.scene = scene;
    this.choice = choice;
    this.raster = raster;
    this.palette = palette;
    this.perPixel = scene.viewport.perPixel;
  }

  /** @param {Lane} lane */
  lane(lane) {
    const { scene, raster, palette } = this;
    const top = (this.#top = scene.top(lane));
    const height = (this.#height = lane.height - 1);
    const right = GUTTER + scene.viewport.width;
    raster.clip = { left: 0, right: Infinity, top: HEADER };
    if (lane.kind === "heading") raster.fill(palette.pixel("shade"), 0, Infinity, top, height + 1);
    if (lane.kind === "unit") raster.fill(palette.pixel("shade"), GUTTER, right, top, height);
    if (lane.isRuled) raster.fill(palette.pixel("rule"), 0, Infinity, top - (lane.kind === "unit" ? 2 : 0), 1);
    const middle = top + lane.height / 2;
    const isWide = lane.kind === "heading" || lane.kind === "counter";
    const colour = lane.track === null ? "ink" : "faint";
    if (lane.label) this.labels.push({ text: lane.label, colour, left: 8, right: isWide ? right : GUTTER - 2, middle });
    if (lane.kind === "unit")
      this.labels.push({ text: UNITS[lane.index].name, colour: "faint", left: GUTTER - 40, right: GUTTER, middle });

    for (const { trace, slot } of lane.parts) {
      const part = { lane, trace, slot };
      this.#origin = scene.viewport.x(trace.offset);
      for (const piece of scene.pieces(lane.kind, trace)) {
        raster.clip = { left: this.#x(piece.from), right: this.#x(piece.to), top: HEADER };
        if (lane.kind === "spans") this.#spans(part, piece);
        else if (lane.kind === "counter") this.#counter(part, piece);
        else if (!piece.tile) this.#averages(part, piece);
        else if (lane.kind === "unit") this.#holds(part, piece, piece.tile);
        else this.#instructions(part, piece, piece.tile);
      }
    }
  }

  /** @param {number} time in the trace's own time */
  #x(time) {
    return this.#origin + time / this.perPixel;
  }

  /** Calls `draw` for each pixel of a piece, with its time. @param {Piece} piece @param {(x: number, time: number) => void} draw */
  #eachPixel({ from, to }, draw) {
    for (let x = Math.floor(this.#x(from)); x < this.#x(to); x++) draw(x, (x - this.#origin) * this.perPixel);
  }

  /**
   * Calls `draw` for the items of a piece, which are in order of time. Of those that begin within one pixel, all but
   * the last are passed over, so a frame costs the same at any zoom.
   * @param {Piece} piece @param {number} count @param {(index: number) => number} begin @param {(index: number) => void} draw
   */
  #eachItem({ from, to }, count, begin, draw) {
    let index = Math.max(0, firstWhere(count, (each) => begin(each) > from) - 1);
    for (; index < count && begin(index) <= to; index++) {
      const edge = (Math.ceil(this.#x(begin(index))) - this.#origin) * this.perPixel;
      while (index + 1 < count && begin(index + 1) <= edge) index++;
      draw(index);
    }
  }

  /** @param {number} colour @param {number} begin @param {number} end @param {number} inset from the top */
  #box(colour, begin, end, inset = 0) {
    const [left, right] = [this.#x(begin), this.#x(end)];
    this.raster.fill(
      colour,
      left,
      right - left > LEAST_PARTED ? right - 1 : right,
      this.#top + inset,
      this.#height - inset,
    );
  }

  /**
   * Labels a box that is wide enough. One that reaches into several pieces is labelled by the first.
   * @param {Piece} piece @param {number} begin @param {number} end @param {string} colour @param {() => string} text @param {number} raise
   */
  #label(piece, begin, end, colour, text, raise = 0) {
    const [left, right] = [
      Math.max(this.#x(begin), GUTTER),
      Math.min(this.#x(end), GUTTER + this.scene.viewport.width),
    ];
    if (right - left >= LEAST_LABELLED && left >= this.#x(piece.from) - 0.5 && left < this.#x(piece.to)) {
      this.labels.push({
        text: text(),
        colour,
        left: left + 3,
        right: right - 2,
        middle: this.#top + (this.#height + 1) / 2 - raise,
      });
    }
  }

  /** Each wave state, or a unit's use, is as tall as its share of the time under a pixel. @param {Part} part @param {Piece} piece */
  #averages(part, piece) {
    const { lane } = part;
    const columns = columnsOf(part, piece);
    const colours = (lane.kind === "unit" ? UNITS.map((unit) => unit.colour) : STATES).map((name) =>
      this.palette.pixel(name),
    );
    this.#eachPixel(piece, (x, time) => {
      const parts = shares(columns, time, time + this.perPixel);
      let top = this.#top + this.#height;
      for (let index = 0; index < parts.length; index++) {
        const height = lane.kind === "unit" && index !== lane.index ? 0 : parts[index] * this.#height;
        if (height > 0) this.raster.fill(colours[index], x, x + 1, (top -= height), height);
      }
    });
  }

  /** @param {Part} part @param {Piece} piece */
  #counter({ lane, trace }, piece) {
    const series = trace.counters[lane.index];
    const scale = (this.#height - 2) / largest(lane.parts.map((part) => peak(part.trace.counters[lane.index])));
    this.#eachPixel(piece, (x, time) => {
      const height = series ? mean(series, time, time + this.perPixel) * scale : 0;
      if (height > 0)
        this.raster.fill(this.palette.pixel("counter"), x, x + 1, this.#top + this.#height - height, height);
    });
  }

  /** @param {Part} part @param {Piece} piece */
  #spans(part, piece) {
    const { choice, palette, scene } = this;
    const slices = scene.slices(part, piece);
    const begins = (/** @type {number} */ at) => drawnExtent(slices[at])[0];
    this.#eachItem(piece, slices.length, begins, (at) => {
      const [begin, length, , flags, trip] = slices[at];
      const [from, to] = drawnExtent(slices[at]);
      const { kind, index } = subjectOf(part.trace, slices[at]);
      const scope = scene.view.scopes[index];
      const colour = palette.pixel(
        trip ? (trip % 2 ? "odd-trip" : "even-trip") : part.lane.index === POINTS ? "ink" : scope.hue,
      );
      const isDimmed = choice.kind === kind && choice.index !== index;
      // A sample that is drawn wider than it is, is also drawn lower.
      this.#box(isDimmed ? palette.faded(colour) : colour, from, to, to - from > length ? 3 : 0);
      if (flags & CUT_OFF)
        this.raster.fill(palette.pixel("bad"), this.#x(to) - 2, this.#x(to), this.#top, this.#height);
      this.#label(piece, begin, begin + length, isDimmed ? "faint" : "ink", () =>
        trip ? `trip ${trip}` : scope.short,
      );
    });
  }

  /** The colours of a tile's sites. A line or a finding stands out, because all else fades. @param {Tile} tile */
  #siteColours({ sites }) {
    const { choice, palette } = this;
    const dims = (choice.kind === "line" || choice.kind === "finding") && choice.instructions.size > 0;
    const [plain, faded] = [false, true].map((isFaded) => {
      const pixel = (/** @type {string} */ name) =>
        isFaded ? palette.faded(palette.pixel(name)) : palette.pixel(name);
      return {
        kinds: KINDS.map((kind) => pixel(kind.colour)),
        stalled: pixel("stalled"),
        waiting: pixel("waiting"),
        isFaded,
      };
    });
    return (/** @type {number} */ site) =>
      dims && !choice.instructions.has(sites[site].instruction ?? -1) ? faded : plain;
  }

  /** @param {Part} part @param {Piece} piece @param {Tile} tile */
  #holds({ lane, slot }, piece, tile) {
    const holds = tile.holds(simdOf(slot), lane.index);
    const colours = this.#siteColours(tile);
    this.#eachItem(
      piece,
      holds.length,
      (index) => holds[index].begin,
      (index) => {
        const { rows, row, begin, end } = holds[index];
        this.#box(colours(rows.site[row]).kinds[lane.index], begin, end);
      },
    );
  }

  /** @param {Part} part @param {Piece} piece @param {Tile} tile */
  #instructions({ slot }, piece, tile) {
    const rows = tile.rows.get(slot.slot);
    // Where a wave's life shows through, it is between two instructions.
    for (const [begin, length] of tile.spans.get(slot.slot)?.[0] ?? [])
      this.#box(this.palette.pixel("shade"), begin, begin + length);
    if (!rows) return;
    const { time, stall, site } = rows;
    const coloursOf = this.#siteColours(tile);
    this.#eachItem(
      piece,
      time.length,
      (row) => time[row],
      (row) => {
        const { instruction, kind, isWait } = tile.sites[site[row]];
        const colours = coloursOf(site[row]);
        const issued = time[row] + stall[row];
        // From gfx10 on, an instruction may still run when the next one begins.
        const end = Math.max(issued, Math.min(time[row] + duration({ rows, row }), time[row + 1] ?? Infinity));
        const text = () => this.scene.view.instructions[instruction ?? -1]?.text ?? "";
        if (stall[row] > 0)
          this.#box(isWait ? colours.waiting : colours.stalled, time[row], issued, this.#height - STALL);
        if (end > issued || !isWait) this.#box(colours.kinds[kind], issued, end);
        this.#label(piece, time[row], issued, "faint", text, STALL / 2);
        this.#label(piece, issued, end, colours.isFaded ? "faint" : "panel", text);
      },
    );

    // Every occurrence of a selected instruction is marked, however many others share its pixel.
    const chosen =
      this.choice.kind === "instruction" ? tile.sites.map((each) => each.instruction === this.choice.index) : [];
    for (let row = 0; chosen.length > 0 && row < time.length; row++) {
      if (!chosen[site[row]]) continue;
      const left = this.#x(time[row]);
      this.raster.fill(
        this.palette.pixel("ink"),
        left,
        Math.max(left + 2, this.#x(time[row] + duration({ rows, row }))),
        this.#top - 2,
        2,
      );
    }
  }
}

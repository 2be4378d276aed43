// The stretch of time in sight, and where it lies on the canvas.

import { clamp } from "#ui/numbers";

/** The width of the labels on the left. */
export const GUTTER = 108;
/** The shortest stretch that can fill the window. */
const LEAST_LENGTH = 20;

export class Viewport {
  begin = 0;
  /** In pixels, without the gutter. */
  width = 1;

  /** @param {number} whole the length of the timeline */
  constructor(whole) {
    this.whole = Math.max(whole, 1);
    this.length = this.whole;
  }

  get end() {
    return this.begin + this.length;
  }

  /** The time under one pixel. */
  get perPixel() {
    return this.length / this.width;
  }

  /** @param {number} begin @param {number} length */
  set(begin, length) {
    this.length = clamp(length, Math.min(LEAST_LENGTH, this.whole), this.whole);
    this.begin = clamp(begin, 0, this.whole - this.length);
  }

  /** @param {number} factor below 1 zooms in @param {number} fixed the time that stays where it is */
  zoom(factor, fixed) {
    const share = (fixed - this.begin) / this.length;
    this.set(this.begin, this.length * factor);
    this.set(fixed - share * this.length, this.length);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.set(this.begin + pixels * this.perPixel, this.length);
  }

  /** @param {number} time */
  x(time) {
    return GUTTER + ((time - this.begin) * this.width) / this.length;
  }

  /** @param {number} x */
  time(x) {
    return this.begin + (x - GUTTER) * this.perPixel;
  }
}

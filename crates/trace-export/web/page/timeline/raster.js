// Rectangles written straight into pixels. A frame has tens of thousands, too many for a canvas's own calls.

export class Raster {
  /** Nothing is drawn outside these, in CSS pixels. */
  clip = { left: 0, right: Infinity, top: 0 };

  /** @param {number} width @param {number} height both in device pixels @param {number} scale */
  constructor(width, height, scale) {
    this.image = new ImageData(width, height);
    this.pixels = new Uint32Array(this.image.data.buffer);
    this.scale = scale;
  }

  /**
   * Fills the pixels whose left edge lies between `left` and `right`, and at least one.
   * @param {number} colour @param {number} left @param {number} right @param {number} top @param {number} height
   */
  fill(colour, left, right, top, height) {
    const { pixels, scale, clip, image } = this;
    const width = image.width;
    const start = Math.ceil(left * scale);
    const from = Math.max(start, Math.ceil(clip.left * scale), 0);
    const to = Math.min(Math.max(Math.ceil(right * scale), start + 1), Math.ceil(clip.right * scale), width);
    const bottom = Math.min(Math.round((top + height) * scale), image.height);
    for (let y = Math.round(Math.max(top, clip.top) * scale); y < bottom; y++) {
      for (let at = y * width + from, end = y * width + to; at < end; at++) pixels[at] = colour;
    }
  }
}

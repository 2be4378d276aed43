// The timeline's colours. They are the variables of page.css, so that they follow the theme.

/** In the order of the data. Each is also a variable in page.css. */
export const STATES = ["executing", "stalled", "waiting", "idle"];

/** Kinds of instruction, in the order of the data. The first four are the units that have a lane. */
export const KINDS = [
  { name: "Matrix", colour: "matrix" },
  { name: "VALU", colour: "valu" },
  { name: "LDS", colour: "lds" },
  { name: "VMEM", colour: "vmem" },
  { name: "Scalar", colour: "scalar" },
  { name: "Other", colour: "other" },
];
export const UNITS = KINDS.slice(0, 4);

export class Palette {
  #style = getComputedStyle(document.documentElement);
  #probe = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  /** @type {Map<string | number, number>} */
  #pixels = new Map();
  font = getComputedStyle(document.body).fontFamily;

  /** For the canvas's own drawing. @param {string} name */
  css(name) {
    return this.#style.getPropertyValue(`--${name}`).trim();
  }

  /** For a `Raster`. @param {string | number} colour a variable's name, or a scope's hue */
  pixel(colour) {
    let pixel = this.#pixels.get(colour);
    if (pixel === undefined) {
      // A canvas gives any opaque colour back as six hex digits.
      this.#probe.fillStyle = typeof colour === "number" ? `hsl(${colour} ${this.css("tone")})` : this.css(colour);
      const bytes = Uint8Array.from(`${this.#probe.fillStyle}ff`.match(/\w\w/g) ?? [], (pair) => parseInt(pair, 16));
      pixel = new Uint32Array(bytes.buffer)[0];
      this.#pixels.set(colour, pixel);
    }
    return pixel;
  }

  /** A quarter of a colour, on the background. @param {number} pixel */
  faded(pixel) {
    const mean = (/** @type {number} */ a, /** @type {number} */ b) => (a & b) + (((a ^ b) & 0xfefefefe) >>> 1);
    return mean(mean(pixel, this.pixel("panel")), this.pixel("panel"));
  }
}

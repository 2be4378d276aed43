// A track's wave states, as a strip in which each state is as tall as its share of the time under a pixel.

/** In the order of the data. Each is also a class and a colour in page.css. */
export const STATES = ["executing", "stalled", "waiting", "idle"];

/** The digits of a fully used column add up to this. */
const FULL = 15;

/**
 * The share of each state in columns `from` to `to`, which need not be whole.
 * @param {string} states @param {number} from @param {number} to
 */
export function stateShares(states, from, to) {
  const first = Math.floor(from);
  const last = Math.max(first + 1, Math.floor(to));
  const shares = [0, 0, 0, 0];
  for (let at = first * 4; at < Math.min(last * 4, states.length); at++) {
    const code = states.charCodeAt(at);
    shares[at % 4] += code - (code < 97 ? 48 : 87);
  }
  return shares.map((sum) => sum / (FULL * (last - first)));
}

/**
 * @param {string} states
 * @param {{from: number, to: number}} columns the part that is in sight
 * @param {Uint32Array} colours by state, as pixels
 * @param {ImageData} image
 */
export function paintStates(states, { from, to }, colours, image) {
  const { width, height } = image;
  const pixels = new Uint32Array(image.data.buffer);
  const step = (to - from) / width;
  for (let x = 0; x < width; x++) {
    const shares = stateShares(states, from + x * step, from + (x + 1) * step);
    let y = 0;
    let reached = 0;
    for (let state = 0; state < shares.length; state++) {
      reached += shares[state];
      for (; y < Math.round(reached * height); y++) pixels[(height - 1 - y) * width + x] = colours[state];
    }
  }
}

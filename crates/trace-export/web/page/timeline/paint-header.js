// Draws the part of the timeline that does not scroll: the axis, dispatches and occupancy. Lost time lies over all.

import { has, page } from "#parts";
import { peak, residentWaves } from "#timeline/overview";
import { AXIS, HEADER } from "#timeline/scene";
import { GUTTER } from "#timeline/viewport";
import { clamp, count, largest } from "#ui/numbers";

/** @import {Painter} from "#timeline/paint" */
/** @import {Scene} from "#timeline/scene" */

const LEAST_TICK_PIXELS = 100;

/** @param {Painter} painter @param {Scene} scene */
export function paintHeader(painter, scene) {
  const { pen, palette, canvas } = painter;
  const { viewport } = scene;
  /** @param {string} colour @param {number} begin @param {number} end @param {number} top @param {number} height */
  const fill = (colour, begin, end, top, height) => {
    if (end < viewport.begin || begin > viewport.end) return;
    const [left, right] = [begin, end].map((time) => Math.round(viewport.x(clamp(time, viewport.begin, viewport.end))));
    pen.fillStyle = palette.css(colour);
    pen.fillRect(left, top, Math.max(1, right - left), height);
  };

  pen.fillStyle = palette.css("panel");
  pen.fillRect(0, 0, canvas.clientWidth, HEADER);
  occupancy(painter, scene);
  pen.fillStyle = palette.css("rule");
  pen.fillRect(0, HEADER - 1, canvas.clientWidth, 1);

  const least = Math.max(1, viewport.perPixel * LEAST_TICK_PIXELS);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5].map((factor) => factor * power).find((each) => each >= least) ?? 10 * power;
  for (let time = Math.ceil(viewport.begin / step) * step; time < viewport.end; time += step) {
    fill("rule", time, time, 2, AXIS - 2);
    pen.fillStyle = palette.css("faint");
    const left = viewport.x(time) + 4;
    if (left + pen.measureText(count(time)).width < canvas.clientWidth) pen.fillText(count(time), left, AXIS / 2);
  }
  painter.write({ text: page.unit, colour: "faint", left: 8, right: GUTTER, middle: AXIS / 2 });

  // CPU processes share one clock, and have headings of their own.
  for (const { label, begin, length } of page.unit === "cycles" ? scene.view.timeline.dispatches : []) {
    const [left, right] = [begin, begin + length].map((time) => viewport.x(clamp(time, viewport.begin, viewport.end)));
    if (begin > 0) fill("faint", begin, begin, AXIS, HEADER - AXIS);
    if (right - left > 30)
      painter.write({ text: label, colour: "ink", left: left + 5, right: right - 3, middle: HEADER - 10 });
  }

  const heldTiles = scene.traces.flatMap(({ number, cuts, offset }) =>
    page.parts === null
      ? []
      : cuts.slice(1).map((end, index) => ({
          isHeld: has(`tiles/${number}/${index}`),
          begin: offset + cuts[index],
          end: offset + end,
        })),
  );
  if (heldTiles.some((tile) => !tile.isHeld)) {
    for (const { isHeld, begin, end } of heldTiles) if (isHeld) fill("good", begin, end, AXIS - 3, 3);
  }

  for (const { losses, offset } of scene.traces) {
    for (const [begin, end] of losses) {
      const widened = Math.max(end, begin + 3 * viewport.perPixel);
      fill("bad", offset + begin, offset + widened, AXIS - 3, 3);
      pen.globalAlpha = 0.15;
      fill("bad", offset + begin, offset + widened, AXIS, canvas.clientHeight);
      pen.globalAlpha = 1;
    }
  }
}

/** @param {Painter} painter @param {Scene} scene */
function occupancy(painter, { view, viewport, traces }) {
  const { pen, palette } = painter;
  /** The sum of its engines' peaks, for each dispatch in sight. @type {Map<number, number>} */
  const peaks = new Map();
  for (const trace of traces) peaks.set(trace.dispatch, (peaks.get(trace.dispatch) ?? 0) + peak(trace.occupancy));
  const top = largest([...peaks.values()]);
  if (top === 0) return;

  pen.beginPath();
  pen.moveTo(GUTTER, HEADER);
  for (let x = GUTTER; x < GUTTER + viewport.width; x++) {
    const y = HEADER - 1 - (residentWaves(traces, viewport.time(x), viewport.time(x + 1)) / top) * (HEADER - AXIS - 4);
    pen.lineTo(x, y);
    pen.lineTo(x + 1, y);
  }
  pen.lineTo(GUTTER + viewport.width, HEADER);
  pen.fillStyle = palette.css("accent-soft");
  pen.strokeStyle = palette.css("counter");
  pen.fill();
  pen.stroke();

  const width = largest(view.timeline.traces.map((trace) => trace.occupancy.width));
  const detail =
    width > Math.max(1, viewport.perPixel) ? `${count(width)}-cycle mean` : `up to ${count(Math.round(top))}`;
  painter.write({ text: "Resident waves", colour: "ink", left: 8, right: GUTTER, middle: AXIS + 9 });
  painter.write({ text: detail, colour: "faint", left: 8, right: GUTTER, middle: AXIS + 22 });
}

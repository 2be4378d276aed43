// Draws what joins things on the timeline: a barrier's waves, a wait's loads, and the frame around the selection.

import { INSTRUCTIONS } from "#timeline/lanes";
import { occurrenceOf } from "#timeline/scene";
import { GUTTER } from "#timeline/viewport";

/** @import {Painter} from "#timeline/paint" */
/** @import {Item, Scene} from "#timeline/scene" */
/** @import {Executed} from "#timeline/tile" */
/** @import {Occurrence, Trace} from "../data.d.ts" */

/** With more barriers in sight, their lines would hide the instructions. */
const MOST_MEETINGS = 48;

/** @param {Painter} painter @param {Scene} scene @param {Occurrence | null} occurrence @param {Item | null} hovered */
export function paintMarks({ pen, palette, canvas }, scene, occurrence, hovered) {
  const { viewport } = scene;
  /** @param {Trace} trace @param {number} time */
  const x = (trace, time) => Math.round(viewport.x(trace.offset + time)) - 0.5;
  /** @param {Trace} trace @param {Executed} executed */
  const middle = (trace, { rows }) => {
    const lane = scene.laneOf(trace, rows.slot, INSTRUCTIONS);
    return lane ? scene.top(lane) + lane.height / 2 : 0;
  };
  /** @param {number} x @param {number} y @param {number} radius */
  const dot = (x, y, radius) => {
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  };
  /** A line where the last wave lets the others go, with a larger dot on that one. @param {Trace} trace @param {Executed[]} members */
  const join = (trace, members) => {
    const [{ rows, row }] = members;
    const release = x(trace, rows.time[row] + rows.stall[row]);
    const heights = members.map((member) => middle(trace, member));
    pen.fillRect(release - 0.5, Math.min(...heights), 1, Math.max(...heights) - Math.min(...heights));
    heights.forEach((y, member) => dot(release, y, member === 0 ? 3.5 : 2));
  };

  pen.save();
  pen.beginPath();
  pen.rect(GUTTER, 0, viewport.width, canvas.clientHeight);
  pen.clip();

  pen.fillStyle = palette.css("faint");
  for (const trace of scene.traces) {
    const meetings = scene
      .pieces("instructions", trace)
      .flatMap(({ from, to, tile }) =>
        (tile?.meetings ?? []).filter(
          ([{ rows, row }]) => from <= rows.time[row] + rows.stall[row] && rows.time[row] + rows.stall[row] < to,
        ),
      );
    if (meetings.length <= MOST_MEETINGS) meetings.forEach((members) => join(trace, members));
  }

  pen.fillStyle = pen.strokeStyle = palette.css("ink");
  for (const item of [occurrence && scene.find(occurrence), hovered]) {
    if (!item || !("executed" in item)) continue;
    const { trace, tile, executed } = item;
    const members = tile.meeting(executed);
    if (members) join(trace, members);
    const [wait, y] = [x(trace, executed.rows.time[executed.row]), middle(trace, executed) - 4];
    for (const { issued } of executed.rows.loads.get(executed.row) ?? []) {
      const load = x(trace, issued) + 1.5;
      const rise = Math.min(22, 8 + (wait - load) / 12);
      pen.beginPath();
      pen.moveTo(wait, y);
      pen.bezierCurveTo(wait, y - rise, load, y - rise, load, y);
      pen.stroke();
      dot(load, y, 2.5);
    }
  }

  for (const framed of [hovered && occurrenceOf(hovered), occurrence]) {
    const trace = scene.traces.find((each) => each.number === framed?.[0]);
    const lane = framed && trace && scene.laneOf(trace, framed[1], framed[2]);
    if (!lane) continue;
    const [left, right] = [
      Math.max(x(trace, framed[3]), 0),
      Math.min(x(trace, framed[3] + framed[4]), canvas.clientWidth + 2),
    ];
    pen.lineWidth = framed === occurrence ? 2 : 1;
    if (right >= left) pen.strokeRect(left, scene.top(lane) - 0.5, Math.max(2, right - left), lane.height);
  }
  pen.restore();
}

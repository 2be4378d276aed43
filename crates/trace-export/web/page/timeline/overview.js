// Reads the overview of a trace and its close-ups, which have averages for columns of time.

import { simdOf } from "#timeline/tile";
import { largest } from "#ui/numbers";

/** @import {Part, Piece} from "#timeline/scene" */
/** @import {Series, Trace} from "../data.d.ts" */

/** The digit of a column that is full. */
const FULL = 15;

/** Four hex digits for each `width` of time since `begin`. @typedef {{digits: string, width: number, begin: number}} Columns */

/** The states of a slot, or the units of its SIMD. @param {Part} part @param {Piece} piece @returns {Columns} */
export function columnsOf({ lane, trace, slot }, { closeUp }) {
  const isUnit = lane.kind === "unit";
  if (!closeUp?.shows(slot))
    return { digits: isUnit ? (trace.units[simdOf(slot)] ?? "") : slot.states, width: trace.columnWidth, begin: 0 };
  const digits = isUnit ? closeUp.units.get(simdOf(slot)) : closeUp.states.get(slot.slot);
  return { digits: digits ?? "", width: closeUp.cutout.columnWidth, begin: closeUp.cutout.from };
}

/** The four shares between two times. @param {Columns} columns @param {number} from @param {number} to */
export function shares({ digits, width, begin }, from, to) {
  const first = Math.max(0, Math.floor((from - begin) / width));
  const last = Math.max(first + 1, Math.floor((to - begin) / width));
  const sums = [0, 0, 0, 0];
  for (let at = first * 4; at < Math.min(last * 4, digits.length); at++) {
    const code = digits.charCodeAt(at);
    sums[at % 4] += (code - (code < 97 ? 48 : 87)) / (FULL * (last - first));
  }
  return sums;
}

/** The mean of a series between two times. @param {Series} series @param {number} from @param {number} to */
export function mean({ width, values }, from, to) {
  const first = Math.floor(from / width);
  const last = Math.max(first + 1, Math.floor(to / width));
  let sum = 0;
  for (let at = Math.max(first, 0); at < Math.min(last, values.length); at++) sum += values[at];
  return sum / (last - first);
}

/** @type {WeakMap<Series, number>} */
const peaks = new WeakMap();

/** @param {Series | undefined} series */
export function peak(series) {
  if (!series) return 0;
  if (!peaks.has(series)) peaks.set(series, largest(series.values));
  return peaks.get(series) ?? 0;
}

/** The waves on all engines between two times of the timeline. @param {Trace[]} traces @param {number} from @param {number} to */
export function residentWaves(traces, from, to) {
  return traces.reduce((sum, { occupancy, offset }) => sum + mean(occupancy, from - offset, to - offset), 0);
}

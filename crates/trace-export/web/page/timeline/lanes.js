// The timeline's rows, from top to bottom.

import { UNITS } from "#timeline/palette";

/** @import {Slot, Timeline, Trace} from "../data.d.ts" */

/** The depth of a wave's instructions, above its spans. */
export const INSTRUCTIONS = -1;

/**
 * One row on the screen.
 * @typedef {object} Lane
 * @property {"heading" | "counter" | "unit" | "instructions" | "spans"} kind
 * @property {number} index which counter or unit it shows, or at which depth it lies
 * @property {number | null} track null unless it belongs to one wave slot or thread
 * @property {{trace: Trace, slot: Slot}[]} parts what it shows in each dispatch
 * @property {string} label
 * @property {boolean} isRuled whether a line sets it off from the lane above
 * @property {number} top
 * @property {number} height
 */

/** Counters belong to a whole engine. @type {Slot} */
const NO_SLOT = { slot: -1, track: -1, states: "", grain: 0, rows: {} };

const HEIGHTS = { heading: 18, counter: 17, unit: 10, instructions: 17, spans: 13 };

/**
 * @param {Timeline} timeline
 * @param {(track: number) => boolean} isShown
 * @param {(track: number) => boolean} isUnfolded
 */
export function arrange({ tracks, traces }, isShown, isUnfolded) {
  /** @type {Lane["parts"][]} */
  const partsByTrack = tracks.map(() => []);
  for (const trace of traces) for (const slot of trace.slots) partsByTrack[slot.track].push({ trace, slot });
  const usedUnits = [...UNITS.keys()].filter((unit) => traces.some((trace) => trace.usedUnits[unit]));

  /** @type {Lane[]} */
  const lanes = [];
  let top = 0;
  /** @param {Lane["kind"]} kind @param {number} index @param {string} label @param {Partial<Lane>} rest */
  const add = (kind, index, label, rest) => {
    lanes.push({ kind, index, label, track: null, parts: [], isRuled: false, top, height: HEIGHTS[kind], ...rest });
    top += HEIGHTS[kind];
  };

  /** @param {string} engine */
  const addCounters = (engine) => {
    const parts = traces.flatMap((trace) =>
      trace.engine === engine && trace.counters.length > 0 ? [{ trace, slot: NO_SLOT }] : [],
    );
    if (parts.length > 0) add("heading", 0, `${engine} · counters, summed over its compute units`, {});
    parts[0]?.trace.counters.forEach(({ name }, index) => add("counter", index, name, { parts, isRuled: index > 0 }));
  };
  /** The tracks of a SIMD follow each other. @param {number} first */
  const addUnits = (first) => {
    const { engine, unit, simd } = tracks[first];
    /** @type {Map<Trace, Lane["parts"][0]>} */
    const byTrace = new Map();
    for (let at = first; tracks[at]?.simd === simd && tracks[at].unit === unit && tracks[at].engine === engine; at++) {
      partsByTrack[at].forEach((part) => byTrace.set(part.trace, part));
    }
    const isRuled = lanes.at(-1)?.kind !== "heading";
    top += 3;
    usedUnits.forEach((index, row) =>
      add("unit", index, row === 0 ? `SIMD ${simd}` : "", {
        parts: [...byTrace.values()],
        isRuled: isRuled && row === 0,
      }),
    );
  };

  const shown = [...tracks.keys()].filter(isShown);
  for (const [position, track] of shown.entries()) {
    const { engine, unit, simd, name, hasInstructions, depths, mainDepth } = tracks[track];
    const before = tracks[shown[position - 1]];
    const isNewUnit = engine !== before?.engine || unit !== before.unit;
    if (engine !== before?.engine) addCounters(engine);
    if (isNewUnit) add("heading", 0, [engine, unit].filter(Boolean).join(" · "), {});
    if (hasInstructions && (isNewUnit || simd !== before.simd || !before.hasInstructions)) addUnits(track);

    const wanted = isUnfolded(track) ? depths : hasInstructions && mainDepth === 0 ? [] : [mainDepth];
    const arrow = depths.length > 1 ? (isUnfolded(track) ? "▾ " : "▸ ") : "";
    const label = arrow + (simd === null || hasInstructions ? name : `SIMD ${simd} ${name}`);
    top += 3;
    for (const [row, depth] of (hasInstructions ? [INSTRUCTIONS, ...wanted] : wanted).entries()) {
      add(depth === INSTRUCTIONS ? "instructions" : "spans", depth, row === 0 ? label : "", {
        track,
        parts: partsByTrack[track],
      });
    }
  }

  // An engine may have counters and no wave to show.
  const engines = new Set(traces.flatMap(({ engine, counters }) => (counters.length > 0 ? [engine] : [])));
  shown.forEach((track) => engines.delete(tracks[track].engine));
  engines.forEach(addCounters);
  return { lanes, height: top + 4 };
}

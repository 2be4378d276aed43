// The words of the timeline: its tooltips, its legend, and what it says of its own resolution.

import { page } from "#parts";
import { columnsOf, mean, residentWaves, shares } from "#timeline/overview";
import { KINDS, STATES, UNITS } from "#timeline/palette";
import { HEADER, subjectOf } from "#timeline/scene";
import { CUT_OFF, GATHERED, duration, slotName } from "#timeline/tile";
import { element } from "#ui/dom";
import { count, hex, largest, percent } from "#ui/numbers";

/** @import {Item, Scene} from "#timeline/scene" */
/** @import {Executed, Tile} from "#timeline/tile" */
/** @import {Trace, View} from "../data.d.ts" */

/** A wait with more loads names the latest. */
const MOST_LOADS_NAMED = 4;

/** @param {View} view @param {Item} item */
export function describeItem(view, item) {
  if ("executed" in item) return describeInstruction(view, item.trace, item.tile, item.executed);
  const [begin, length, , flags, trip, before, after] = item.slice;
  const { index } = subjectOf(item.trace, item.slice);
  const loop = view.loops[index];
  const { name, source } = trip
    ? {
        name: `Trip ${count(trip)} of the loop ${hex(view.instructions[loop?.header]?.address ?? null)}`,
        source: view.lines[loop?.line ?? -1]?.place,
      }
    : view.scopes[index];
  const start = count(item.trace.offset + begin);
  return [
    name,
    length > 0 ? `${count(length)} ${page.unit}, from ${start}` : `At ${start} ${page.unit}`,
    before || after ? "A sample, drawn over the time that it stands for" : "",
    flags & GATHERED ? "Gathered from interleaved instructions: its length is exact, its position is not" : "",
    flags & CUT_OFF ? "Cut off: the trace does not hold its end" : "",
    source ?? "",
  ].filter(Boolean);
}

/** @param {View} view @param {Trace} trace @param {Tile} tile @param {Executed} executed */
function describeInstruction({ instructions, lines }, trace, tile, executed) {
  const { rows, row } = executed;
  /** @param {number} site */
  const name = (site) => {
    const listed = instructions[tile.sites[site].instruction ?? -1];
    return listed
      ? `${hex(listed.address)} ${listed.text}`
      : `${KINDS[tile.sites[site].kind].name} instruction, not in the listing`;
  };
  const { instruction, kind, isWait } = tile.sites[rows.site[row]];
  const line = lines[instructions[instruction ?? -1]?.lines[0]];
  const [time, queued, held] = [rows.time[row], rows.queued[row], rows.held[row]];
  const loads = rows.loads.get(row) ?? [];
  const meeting = tile.meeting(executed);
  return [
    name(rows.site[row]),
    line ? `${line.place}  ${line.text.trim()}` : "",
    `At ${count(trace.offset + time)}: ${count(duration(executed))} cycles, ${count(rows.stall[row])} of them ${isWait ? "waiting" : "stalled"}`,
    held
      ? `Holds the ${KINDS[kind].name} unit for ${count(held)} cycles${queued ? `, after ${count(queued)} in its queue` : ""}`
      : "",
    ...loads
      .slice(-MOST_LOADS_NAMED)
      .map((load) => `Waits for ${name(load.site)}, issued ${count(time - load.issued)} cycles before`),
    loads.length > MOST_LOADS_NAMED ? `and for ${loads.length - MOST_LOADS_NAMED} earlier ones` : "",
    meeting ? `${meeting.length} waves meet here; the last is in ${slotName(meeting[0].rows)}` : "",
    `Wave ${rows.waves.findLast((wave) => wave.first <= row)?.number}, ${slotName(rows)}, cycle ${count(time)} of its trace`,
  ].filter(Boolean);
}

/** What is at a point that has no item. @param {Scene} scene @param {number} x @param {number} y */
export function describePoint(scene, x, y) {
  const { viewport, traces, view } = scene;
  const [at, step] = [viewport.time(x), viewport.perPixel];
  const lines = traces.flatMap(({ losses, offset }) =>
    losses.flatMap(([begin, end, cause]) =>
      offset + begin <= at + step && at - 3 * step <= offset + end ? [`Lost: ${cause}`] : [],
    ),
  );
  const averaged = (/** @type {number} */ width) =>
    Math.max(width, step) > 1 ? `, as a mean over ${count(Math.round(Math.max(width, step)))} cycles` : "";
  if (y < HEADER && page.unit === "cycles") {
    const dispatch = view.timeline.dispatches.find(({ begin, length }) => begin <= at && at < begin + length);
    const width = largest(traces.map((trace) => trace.occupancy.width));
    if (dispatch)
      lines.push(dispatch.label, `${count(residentWaves(traces, at, at + step))} waves resident${averaged(width)}`);
  }
  const lane = scene.laneAt(y);
  const found = lane && scene.partAt(lane, at);
  if (lane && found) {
    const { part, piece, time } = found;
    const [series, columns, tile] = [part.trace.counters[lane.index], columnsOf(part, piece), piece.tile];
    if (lane.kind === "counter" && series)
      lines.push(`${series.name}: ${mean(series, time, time + step).toPrecision(3)} a cycle${averaged(series.width)}`);
    if (lane.kind === "unit" && !tile) {
      const use = shares(columns, time, time + step)[lane.index];
      lines.push(`${UNITS[lane.index].name} busy about ${percent(use, 1)}${averaged(columns.width)}`);
    }
    if (lane.kind === "instructions" && !tile) {
      const parts = shares(columns, time, time + step);
      const named = STATES.flatMap((state, index) =>
        parts[index] ? [`${state} ≈${Math.round(parts[index] * 100)}%`] : [],
      );
      if (named.length > 0)
        lines.push(`${named.join(", ")}${averaged(columns.width)}`, "Click to see the instructions");
    }
  }
  return lines.length > 0 ? [`At ${count(Math.round(at))} ${page.unit}`, ...new Set(lines)] : [];
}

/** @param {Scene} scene @returns {{legend: HTMLElement[], resolution: string}} */
export function describeScene(scene) {
  /** The pieces that lanes of a kind draw, exactly or not. @param {"instructions" | "spans"} kind @param {boolean} isExact */
  const drawn = (kind, isExact) =>
    (scene.lanes.some((lane) => lane.kind === kind) ? scene.traces : [])
      .flatMap((trace) => scene.pieces(kind, trace).map((piece) => ({ trace, ...piece })))
      .filter(({ tile }) => (tile !== null) === isExact);
  const [exact, averaged] = [drawn("instructions", true), drawn("instructions", false)];
  const grain = largest(
    drawn("spans", false).map(({ trace, closeUp }) =>
      closeUp ? Number(closeUp.isThinned) * closeUp.cutout.columnWidth : (scene.grains.get(trace) ?? 0),
    ),
  );
  const width = largest(
    averaged.map(({ trace, closeUp }) => Math.max((closeUp?.cutout ?? trace).columnWidth, scene.viewport.perPixel)),
  );
  const named = (/** @type {string[]} */ states) => states.map((state) => ({ name: state, colour: state }));
  const colours =
    exact.length > 0 ? [...KINDS, ...named(["stalled", "waiting"])] : averaged.length > 0 ? named(STATES) : [];
  const legend = colours.map(({ name, colour }) => {
    const swatch = element("i", "");
    swatch.style.background = `var(--${colour})`;
    return element("span", "", swatch, name);
  });
  const resolution = [
    scene.lacksTiles ? "This file has exact data only where the axis is green; sqtt view has all of it." : "",
    averaged.length > 0 ? `States are means over ${count(Math.round(width))} cycles.` : "",
    grain > 0 ? `Slices under ${count(grain)} ${page.unit} are a sample.` : "",
    "W and S or Ctrl and the wheel zoom; A and D or a drag pan.",
  ];
  return { legend, resolution: resolution.filter(Boolean).join(" ") };
}

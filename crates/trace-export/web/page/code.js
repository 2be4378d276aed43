// Source beside instructions, and the loops and waits that point into them.

import { byId, count, element, meter, percent } from "#dom";
import { Table } from "#table";

/** @import {Selection} from "#selection" */
/** @import {Column} from "#table" */
/** @import {View} from "./data.d.ts" */

/**
 * Shares of all time, with bars scaled to the largest.
 * @param {number[]} times @param {number} total
 * @returns {Column}
 */
function heatColumn(times, total) {
  const hottest = times.reduce((a, b) => Math.max(a, b), 0);
  return {
    title: "Time",
    help: "Its share of all time",
    kind: "number",
    width: "72px",
    cell: (item) => (times[item] > 0 ? meter(percent(times[item], total), times[item] / hottest, "heat") : ""),
  };
}

/**
 * @param {string} title @param {string} help @param {number[]} values
 * @returns {Column}
 */
function numberColumn(title, help, values) {
  const digits = count(values.reduce((a, b) => Math.max(a, b), 0)).length;
  const width = `${Math.max(digits, title.length) + 2}ch`;
  return { title, help, width, kind: "number", cell: (item) => (values[item] ? count(values[item]) : "") };
}

/** @param {number[]} times */
function hottest(times) {
  return times.reduce((best, time, index) => (time > times[best] ? index : best), 0);
}

/** @param {View} view @param {number} instruction */
function placeOf({ instructions, lines }, instruction) {
  return lines[instructions[instruction].lines[0]]?.place ?? "";
}

/** @param {View} view @param {Selection} selection */
export function showSource({ lines, instructions, total }, selection) {
  const times = lines.map((line) => line.time);
  let related = new Set();
  /** @type {Column[]} */
  const columns = [
    heatColumn(times, total),
    { title: "Line", kind: "number faint", width: "52px", cell: (line) => String(lines[line].number) },
    { title: "Source", kind: "code whole", width: "1fr", cell: (line) => lines[line].text },
  ];
  const table = new Table(byId("source"), columns, {
    choose: (line) => selection.chooseLine(line),
    chosen: () => selection.current.line,
    rowKind: (line) => (related.has(line) ? "related" : ""),
    heading: (line) => (lines[line].number === 0 ? lines[line].text : null),
  });
  table.show(lines.keys());
  table.reveal(hottest(times));
  selection.onChange(() => {
    related = new Set([...selection.current.instructions].flatMap((index) => instructions[index].lines.slice(0, 1)));
    table.reveal(selection.current.line);
  });
}

/** @param {View} view @param {Selection} selection */
export function showInstructions(view, selection) {
  const { instructions, total } = view;
  const values = (/** @type {"hits" | "latency" | "stall" | "idle"} */ key) => instructions.map((each) => each[key]);
  const times = instructions.map(({ latency, idle }) => latency + idle);
  /** @param {number} index */
  const text = (index) => {
    const { text, target } = instructions[index];
    const [mnemonic] = text.split(" ", 1);
    const arrow = target === null ? "" : element("span", "faint", `  → ${instructions[target].address}`);
    const node = element("span", "", element("b", "", mnemonic), text.slice(mnemonic.length), arrow);
    node.title = [text, placeOf(view, index)].join("\n");
    return node;
  };
  /** @type {Column[]} */
  const columns = [
    heatColumn(times, total),
    { title: "Address", kind: "code faint", width: "72px", cell: (index) => instructions[index].address ?? "" },
    { title: "Instruction", kind: "code", width: "minmax(200px, 1fr)", cell: text },
    numberColumn("Hits", "How often it ran", values("hits")),
    numberColumn("Latency", "Cycles from the first try to issue it until it was done", values("latency")),
    numberColumn("Stall", "The part of the latency before it could issue", values("stall")),
    numberColumn("Idle", "Cycles between the instruction before and this one", values("idle")),
  ];
  const table = new Table(byId("isa"), columns, {
    choose: (index) => selection.chooseInstruction(index),
    chosen: () => selection.current.instruction,
    rowKind: (row) => (selection.current.instructions.has(row) ? "related" : instructions[row].hits ? "" : "faint"),
    heading: (index) => (instructions[index].address === null ? instructions[index].text : null),
  });
  table.show(instructions.keys());
  table.reveal(hottest(times));
  selection.onChange(() => table.reveal(selection.current.instruction));
}

/** @param {View} view @param {Selection} selection */
export function showLoops(view, selection) {
  const { loops, instructions, lines, total } = view;
  const names = loops.map(({ header, line }) => `${instructions[header].address}  ${lines[line ?? -1]?.place ?? ""}`);
  const values = (/** @type {"time" | "trips" | "median" | "slow"} */ key) => loops.map((loop) => loop[key]);
  /** @type {Column[]} */
  const columns = [
    heatColumn(values("time"), total),
    { title: "Loop", kind: "code", width: "minmax(160px, 1fr)", cell: (loop) => names[loop] },
    numberColumn("Trips", "Iterations each time that it is entered", values("trips")),
    numberColumn("Median", "Cycles of the median iteration", values("median")),
    numberColumn("p90", "Cycles that nine in ten iterations stay within", values("slow")),
  ];
  const table = new Table(byId("loops"), columns, {
    choose: (loop) => selection.chooseLoop(loop),
    chosen: () => selection.current.loop ?? null,
  });
  table.show(loops.keys());
  selection.onChange(() => table.reveal(null));
}

/** @param {View} view @param {Selection} selection */
export function showWaits(view, selection) {
  const { waits, instructions, total } = view;
  const instruction = (/** @type {number} */ wait) => instructions[waits[wait].instruction];
  /** @param {number} wait */
  const loads = (wait) => {
    const { loads, ambiguous } = waits[wait];
    const named = loads.map((load) => `${instructions[load].text.split(" ", 1)} ${placeOf(view, load)}`.trim());
    const kinds = new Set(named);
    const node = element("span", "", `${ambiguous ? "one of " : ""}${[...kinds].join(", ")}`);
    node.title = [...kinds].join("\n");
    return node;
  };
  /** @type {Column[]} */
  const columns = [
    heatColumn(waits.map((wait) => wait.time), total),
    { title: "Address", kind: "code faint", width: "72px", cell: (wait) => instruction(wait).address ?? "" },
    { title: "Wait", kind: "code", width: "2fr", cell: (wait) => instruction(wait).text },
    { title: "For", kind: "code", width: "3fr", cell: loads },
  ];
  const chosen = () => waits.findIndex((wait) => wait.instruction === selection.current.instruction);
  const table = new Table(byId("waits"), columns, {
    choose: (wait) => selection.chooseInstruction(waits[wait].instruction),
    chosen,
  });
  table.show(waits.keys());
  selection.onChange(() => table.reveal(chosen()));
}

// Source beside instructions.

import { heatColumn, numberColumn } from "#ui/columns";
import { byId, element } from "#ui/dom";
import { hex, largest } from "#ui/numbers";
import { Table } from "#ui/table";

/** @import {App} from "#main" */
/** @import {Column} from "#ui/table" */

/** @param {App} app */
export function showSource({ view: { lines, instructions, total }, selection, search }) {
  byId("source-panel").hidden = lines.length === 0;
  const times = lines.map((line) => line.time);
  let related = new Set();
  /** @type {Column[]} */
  const columns = [
    heatColumn(times, total),
    { title: "Line", kind: "number faint", width: "42px", cell: (line) => String(lines[line].number) },
    { title: "Source", kind: "code whole", width: "1fr", cell: (line) => lines[line].text },
  ];
  const table = new Table(byId("source"), columns, {
    choose: (line) => (lines[line].number === 0 ? selection.clear() : selection.choose("line", line)),
    chosen: () => selection.current.line,
    rowKind: (line) => `${related.has(line) ? "related" : ""} ${search.found.line.has(line) ? "found" : ""}`,
    heading: (line) => (lines[line].number === 0 ? lines[line].text : null),
  });
  table.show(lines.keys());
  table.reveal(times.indexOf(largest(times)));
  search.onChange(() => table.reveal(null));
  selection.onChange(() => {
    related = new Set([...selection.current.instructions].flatMap((index) => instructions[index].lines.slice(0, 1)));
    table.reveal(selection.current.line);
  });
}

/** @param {App} app */
export function showInstructions({ view: { instructions, lines, total }, selection, search }) {
  byId("isa-panel").hidden = instructions.length === 0;
  /** @param {"time" | "hits" | "latency" | "stall" | "idle"} key */
  const values = (key) => instructions.map((instruction) => instruction[key]);
  /** @param {number} index */
  const text = (index) => {
    const {
      text,
      target,
      lines: [line],
    } = instructions[index];
    const [mnemonic] = text.split(" ", 1);
    const arrow = target === null ? "" : element("span", "faint", `  → ${hex(instructions[target].address)}`);
    const node = element("span", "", element("b", "", mnemonic), text.slice(mnemonic.length), arrow);
    node.title = `${text}\n${lines[line]?.place ?? ""}`;
    return node;
  };
  /** @param {number} index */
  const rowKind = (index) => {
    const kind = selection.current.instructions.has(index) ? "related" : instructions[index].hits ? "" : "faint";
    return search.found.instruction.has(index) ? `${kind} found` : kind;
  };
  const times = values("time");
  /** @type {Column[]} */
  const columns = [
    heatColumn(times, total),
    { title: "Address", kind: "code faint", width: "66px", cell: (index) => hex(instructions[index].address) },
    { title: "Instruction", kind: "code", width: "minmax(210px, 1fr)", cell: text },
    numberColumn("Hits", "How often it ran", values("hits")),
    numberColumn("Latency", "Cycles from the first try to issue it until it was done", values("latency")),
    numberColumn("Stall", "The part of the latency before it could issue", values("stall")),
    numberColumn("Idle", "Cycles between the instruction before and this one", values("idle")),
  ];
  const table = new Table(byId("isa"), columns, {
    choose: (index) =>
      instructions[index].address === null ? selection.clear() : selection.choose("instruction", index),
    chosen: () => selection.current.instruction,
    rowKind,
    heading: (index) => (instructions[index].address === null ? instructions[index].text : null),
  });
  table.show(instructions.keys());
  table.reveal(times.indexOf(largest(times)));
  search.onChange(() => table.reveal(null));
  selection.onChange(() => table.reveal(selection.current.instruction));
}

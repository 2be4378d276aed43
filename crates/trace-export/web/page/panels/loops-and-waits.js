// The lists of loops and of waits, the costliest first.

import { heatColumn, numberColumn } from "#ui/columns";
import { byId, titled } from "#ui/dom";
import { about, hex } from "#ui/numbers";
import { Table } from "#ui/table";

/** @import {App} from "#main" */
/** @import {Column} from "#ui/table" */

/**
 * A column that names each row's kernel, if the view has several. The inspector always names it.
 * @param {App["view"]} view @param {{kernel: string}[]} items
 * @returns {Column[]}
 */
function kernelColumn({ answers }, items) {
  return answers.length > 1
    ? [{ title: "Kernel", width: "minmax(110px, 1fr)", cell: (item) => titled(items[item].kernel) }]
    : [];
}

/** @param {App} app */
export function showLoops({ view, selection }) {
  const { loops, instructions, lines, total } = view;
  const names = loops.map(
    ({ header, line }) => `${hex(instructions[header].address)} ${lines[line ?? -1]?.place ?? ""}`,
  );
  const values = (/** @type {"time" | "trips" | "median"} */ key) => loops.map((loop) => loop[key]);
  /** @type {Column[]} */
  const columns = [
    heatColumn(values("time"), total),
    { title: "Loop", kind: "code", width: "minmax(110px, 1fr)", cell: (loop) => titled(names[loop]) },
    ...kernelColumn(view, loops),
    numberColumn("Trips", "Trips each time that it is entered", values("trips")),
    numberColumn("Median", "Cycles of the median trip, within about 3%", values("median"), about),
  ];
  const chosen = () => (selection.current.kind === "loop" ? selection.current.index : null);
  const table = new Table(byId("loops"), columns, { choose: (loop) => selection.choose("loop", loop), chosen });
  table.show(loops.keys());
  selection.onChange(() => table.reveal(chosen()));
}

/** @param {App} app */
export function showWaits({ view, selection }) {
  const { waits, instructions, total } = view;
  const instruction = (/** @type {number} */ wait) => instructions[waits[wait].instruction];
  /** @param {number} wait */
  const mainCause = (wait) => {
    const cause = instructions[waits[wait].causes[0]?.[0]];
    return cause ? titled(cause.text.split(" ", 1)[0], `${hex(cause.address)} ${cause.text}`) : "";
  };
  /** @type {Column[]} */
  const columns = [
    heatColumn(
      waits.map((wait) => wait.time),
      total,
    ),
    { title: "Address", kind: "code faint", width: "62px", cell: (wait) => hex(instruction(wait).address) },
    { title: "Wait", kind: "code", width: "minmax(100px, 4fr)", cell: (wait) => titled(instruction(wait).text) },
    { title: "Mostly for", kind: "code", width: "minmax(80px, 3fr)", cell: mainCause },
    ...kernelColumn(view, waits),
  ];
  const chosen = () => waits.findIndex((wait) => wait.instruction === selection.current.instruction);
  const table = new Table(byId("waits"), columns, {
    choose: (wait) => selection.choose("instruction", waits[wait].instruction),
    chosen,
  });
  table.show(waits.keys());
  selection.onChange(() => table.reveal(chosen()));
}

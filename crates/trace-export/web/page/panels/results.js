// All that the search found, the costliest first.

import { heatColumn } from "#ui/columns";
import { byId, inputById, titled } from "#ui/dom";
import { count, hex } from "#ui/numbers";
import { Table } from "#ui/table";

/** @import {App} from "#main" */
/** @import {Kind} from "#selection" */

/** @typedef {{kind: Kind, index: number, time: number, place: string, text: string}} Result */

/** @param {App} app @returns {Result[]} */
function listResults({ view: { scopes, lines, instructions, loops }, search }) {
  /** @param {keyof typeof search.found} kind @param {(index: number) => [number, string, string]} describe */
  const list = (kind, describe) =>
    [...search.found[kind]].map((index) => {
      const [time, place, text] = describe(index);
      return { kind, index, time, place, text };
    });
  return [
    ...list("scope", (index) => [scopes[index].cost?.total ?? 0, scopes[index].kind, scopes[index].short]),
    ...list("loop", (index) => [loops[index].time, "loop", hex(instructions[loops[index].header].address)]),
    ...list("line", (index) => [lines[index].time, lines[index].place, lines[index].text.trim()]),
    ...list("instruction", (index) => [
      instructions[index].time,
      hex(instructions[index].address),
      instructions[index].text,
    ]),
  ].sort((a, b) => b.time - a.time);
}

/** @param {App} app */
export function showResults(app) {
  const { view, selection, search } = app;
  /** @type {Table} */
  let table;
  search.onChange(() => {
    const results = listResults(app);
    const choose = (/** @type {number} */ result) => selection.choose(results[result].kind, results[result].index);
    const chosen = () =>
      results.findIndex(({ kind, index }) => kind === selection.current.kind && index === selection.current.index);
    const columns = [
      heatColumn(
        results.map((result) => result.time),
        view.total,
      ),
      {
        title: "Where",
        kind: "faint",
        width: "100px",
        cell: (/** @type {number} */ result) => titled(results[result].place),
      },
      {
        title: "Match",
        kind: "code",
        width: "1fr",
        cell: (/** @type {number} */ result) => titled(results[result].text),
      },
    ];
    table = new Table(byId("results"), columns, { choose, chosen });
    table.show(results.keys());
    byId("results-tab").textContent = `${count(results.length)} found`;
    inputById("search").onkeydown = (event) => {
      if (event.key === "Enter" && results.length > 0) choose((chosen() + 1) % results.length);
    };
  });
  selection.onChange(() => table.reveal(table.behaviour.chosen()));
}

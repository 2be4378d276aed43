// The function table.

import { byId, count, element, inputById, meter, percent, scopeName } from "#dom";
import { STATES } from "#states";
import { Table } from "#table";

/** @import {Selection} from "#selection" */
/** @import {Column} from "#table" */
/** @import {Cost, View} from "./data.d.ts" */

/** @param {Cost} cost */
function stateBar({ states, own }) {
  const bar = element("span", "states");
  if (!states) return bar;
  for (const [index, state] of STATES.entries()) {
    const part = element("span", state);
    part.style.flexGrow = String(states[index]);
    bar.append(part);
  }
  bar.role = "img";
  bar.title = STATES.map((state, index) => `${state} ${percent(states[index], own)}`).join(", ");
  return bar;
}

/** @param {View} view @param {Selection} selection @param {string} unit */
export function showFunctions({ scopes, total }, selection, unit) {
  const listed = [...scopes.keys()].filter((scope) => scopes[scope].cost);
  const cost = (/** @type {number} */ scope) => /** @type {Cost} */ (scopes[scope].cost);

  /**
   * @param {string} title @param {"calls" | "total" | "own" | "median"} key @param {string} help
   * @returns {Column}
   */
  const numbers = (title, key, help) => ({
    title,
    help,
    kind: "number",
    width: `${listed.reduce((widest, scope) => Math.max(widest, count(cost(scope)[key]).length), 6) + 2}ch`,
    cell: (scope) => count(cost(scope)[key]),
    compare: (a, b) => cost(a)[key] - cost(b)[key],
  });
  /** @type {Column} */
  const share = {
    ...numbers("Self %", "own", "Its share of all time"),
    width: "72px",
    cell: (scope) => meter(percent(cost(scope).own, total), cost(scope).own / total, "bar"),
  };
  /** @type {Column[]} */
  const columns = [
    {
      title: "Name",
      width: "minmax(140px, 1fr)",
      cell: (scope) => scopeName(scopes[scope]),
      compare: (a, b) => scopes[a].name.localeCompare(scopes[b].name),
    },
    share,
    numbers("Self", "own", `In ${unit}, without what it calls`),
    numbers("Total", "total", `In ${unit}, with what it calls`),
    numbers("Calls", "calls", "For a kernel, its waves"),
    numbers("Median", "median", `The median call, in ${unit}`),
  ];
  if (listed.some((scope) => cost(scope).states)) {
    columns.push({ title: "States", help: "Self time by wave state", width: "84px", cell: (i) => stateBar(cost(i)) });
  }

  const table = new Table(byId("functions"), columns, {
    choose: (scope) => selection.chooseScope(scope),
    chosen: () => selection.current.scope,
  });
  const search = inputById("search");
  const filter = () => {
    const wanted = search.value.toLowerCase();
    const found = listed.filter((i) => `${scopes[i].name}\n${scopes[i].source ?? ""}`.toLowerCase().includes(wanted));
    byId("function-count").textContent = wanted ? `${count(found.length)} of ${count(listed.length)}` : "";
    table.show(found);
  };
  search.oninput = filter;
  table.sortBy(share);
  filter();
  selection.onChange(() => table.reveal(selection.current.scope));
}

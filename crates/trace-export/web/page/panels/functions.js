// The table of kernels, functions, loops and scopes.

import { page } from "#parts";
import { STATES } from "#timeline/palette";
import { numberColumn } from "#ui/columns";
import { byId, element, meter, scopeName } from "#ui/dom";
import { about, count, percent } from "#ui/numbers";
import { Table } from "#ui/table";

/** @import {App} from "#main" */
/** @import {Column} from "#ui/table" */
/** @import {Cost} from "../data.d.ts" */

/** @param {Cost} cost */
export function stateBar({ states, own }) {
  const bar = element("span", "states");
  if (!states) return bar;
  for (const [index, state] of STATES.entries()) {
    const part = element("span", "");
    part.style.background = `var(--${state})`;
    part.style.flexGrow = String(states[index]);
    bar.append(part);
  }
  bar.role = "img";
  bar.title = STATES.map((state, index) => `${state} ${percent(states[index], own)}`).join(", ");
  return bar;
}

/** @param {Cost} cost */
export function calls(cost) {
  return cost.callsSign + count(cost.calls);
}

/** @param {App} app */
export function showFunctions({ view: { scopes, total }, selection, search }) {
  // The scopes that have a cost come first.
  const costs = scopes.flatMap((scope) => scope.cost ?? []);
  /**
   * @param {string} title @param {"calls" | "total" | "own" | "median"} key @param {string} help
   * @param {(value: number, scope: number) => string} [write]
   * @returns {Column}
   */
  const sortable = (title, key, help, write) => ({
    ...numberColumn(
      title,
      help,
      costs.map((cost) => cost[key]),
      write,
    ),
    compare: (a, b) => costs[a][key] - costs[b][key],
  });
  /** @param {string} title @param {"own" | "total"} key @param {string} help @returns {Column} */
  const share = (title, key, help) => ({
    ...sortable(title, key, help),
    width: "56px",
    cell: (scope) => meter(percent(costs[scope][key], total), costs[scope][key] / total, "bar"),
  });
  /** @type {Column[]} */
  const columns = [
    {
      title: "Name",
      width: "minmax(120px, 1fr)",
      cell: (scope) => scopeName(scopes[scope]),
      compare: (a, b) => scopes[a].name.localeCompare(scopes[b].name),
    },
    share("Self", "own", "Its share of all time, without what it calls"),
    share("Total", "total", "Its share of all time, with what it calls"),
    sortable(
      "Calls",
      "calls",
      "For a kernel, its waves. ≈ is an estimate, and ≥ a count that may be short",
      (_, scope) => calls(costs[scope]),
    ),
    sortable("Median", "median", `The median call in ${page.unit}, within about 3%`, about),
  ];

  const table = new Table(byId("functions"), columns, {
    choose: (scope) => selection.choose("scope", scope),
    chosen: () => selection.current.scope,
  });
  table.sortBy(columns[1]);
  search.onChange(() =>
    table.show([...costs.keys()].filter((scope) => !search.isActive || search.found.scope.has(scope))),
  );
  selection.onChange(() => table.reveal(selection.current.scope));
}

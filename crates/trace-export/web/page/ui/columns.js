// Kinds of column that several tables have.

import { meter } from "#ui/dom";
import { count, largest, percent } from "#ui/numbers";

/** @import {Column} from "#ui/table" */

/**
 * Shares of all time, coloured by how near each is to the largest.
 * @param {number[]} times @param {number} total
 * @returns {Column}
 */
export function heatColumn(times, total) {
  const hottest = largest(times);
  return {
    title: "Time",
    help: "Its share of all time",
    kind: "number",
    width: "58px",
    cell: (item) => (times[item] > 0 ? meter(percent(times[item], total), times[item] / hottest, "heat") : ""),
  };
}

/**
 * @param {string} title @param {string} help @param {number[]} values
 * @param {(value: number, item: number) => string} write
 * @returns {Column}
 */
export function numberColumn(title, help, values, write = count) {
  const width = `${Math.max(count(largest(values)).length + (write === count ? 0 : 1), title.length) + 1.5}ch`;
  return { title, help, width, kind: "number", cell: (item) => (values[item] ? write(values[item], item) : "") };
}

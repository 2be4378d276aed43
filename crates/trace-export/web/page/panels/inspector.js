// The figures of what is selected, and the buttons that go to its occurrences.

import { calls, stateBar } from "#panels/functions";
import { page } from "#parts";
import { button, byId, element, isKeyTaken, meter, titled } from "#ui/dom";
import { about, count, hex, percent } from "#ui/numbers";

/** @import {App} from "#main" */
/** @import {Target} from "#timeline/occurrences" */
/** @import {Wait} from "../data.d.ts" */

/** @typedef {{title: string, place: string, figures: [string, Node | string][], more?: Node[]}} Details */

/** The buttons, by their keys. @type {Record<string, Target | undefined>} */
const TARGETS = { x: "slowest", m: "median", p: "previous", n: "next" };

/** @param {App} app */
export function showInspector(app) {
  const { selection, occurrences, signal } = app;
  for (const target of Object.values(TARGETS)) {
    if (target) byId(`go-${target}`).onclick = () => occurrences.go(target);
  }
  byId("choice-clear").onclick = () => selection.clear();
  const onKey = (/** @type {KeyboardEvent} */ event) => {
    const target = TARGETS[event.key];
    if (target && !isKeyTaken(event)) occurrences.go(target);
  };
  addEventListener("keydown", onKey, { signal });

  selection.onChange(() => {
    const details = describe(app);
    byId("inspector").hidden = details === null;
    if (!details) return;
    byId("choice-label").replaceChildren(titled(details.title));
    byId("choice-place").replaceChildren(titled(details.place));
    const figures = details.figures.map(([label, value]) => element("span", "", `${label} `, element("b", "", value)));
    byId("choice-figures").replaceChildren(...figures);
    byId("choice-more").replaceChildren(...(details.more ?? []));
    byId("choice-occurrences").hidden = occurrences.examples(selection.current) === null;
  });
}

/** @param {App} app @returns {Details | null} */
function describe(app) {
  const { scopes, lines, instructions, loops, waits, total } = app.view;
  const { kind, index, instructions: members } = app.selection.current;
  /** @param {number} time @returns {[string, string]} */
  const share = (time) => ["Time", percent(time, total)];
  switch (kind) {
    case null:
      return null;
    case "scope": {
      const { name, source, cost } = scopes[index];
      /** @type {Details["figures"]} */
      const figures = !cost
        ? []
        : [
            ["Self", `${count(cost.own)} ${page.unit}`],
            ["Total", count(cost.total)],
            ["Calls", calls(cost)],
            ["Median", about(cost.median)],
            ["Slowest", count(cost.slowest)],
          ];
      if (cost?.states) figures.push(["States", stateBar(cost)]);
      return { title: name, place: source ?? "", figures };
    }
    case "line":
      return {
        title: lines[index].place,
        place: lines[index].text.trim(),
        figures: [share(lines[index].time), ["Instructions", count(members.size)]],
      };
    case "instruction": {
      const { text, address, time, hits, examples, lines: own } = instructions[index];
      const wait = waits.find((each) => each.instruction === index);
      /** @type {Details["figures"]} */
      const figures = [share(time), ["Hits", count(hits)]];
      if (examples)
        figures.push(["Median", about(examples.median[4])], ["Slowest", `${count(examples.slowest[4])} cycles`]);
      const place = [hex(address), ...own.map((line) => lines[line].place), wait?.kernel].filter(Boolean).join(" · ");
      return { title: text, place, figures, more: wait ? causes(app, wait) : [] };
    }
    case "loop": {
      const { header, line, kernel, time, trips, median, slow, examples } = loops[index];
      return {
        title: `Loop at ${hex(instructions[header].address)}`,
        place: [lines[line ?? -1]?.place, kernel].filter(Boolean).join(" · "),
        figures: [
          share(time),
          ["Trips", count(trips)],
          ["Median", `${about(median)} cycles`],
          ["p90", about(slow)],
          ["Slowest", count(examples?.slowest[4] ?? 0)],
        ],
      };
    }
    case "finding": {
      const { kind, evidence } = app.selection.findings[index];
      const links = evidence.map(([instruction, part, alike]) => link(app, instruction, part, 1, alike));
      const more =
        links.length > 0 ? [element("h4", "", "The unit's idle time that is charged to each"), ...links] : [];
      return { title: `Finding: ${kind}`, place: "", figures: [], more };
    }
  }
}

/** @param {App} app @param {Wait} wait */
function causes(app, { isBarrier, causes, time, unsure }) {
  const doubt = isBarrier
    ? "was spent on a wave that is not traced"
    : "may be due to any of several loads, and is shared among them";
  return [
    ...(causes.length > 0 ? [element("h4", "", isBarrier ? "What had held the last wave" : "What it waited for")] : []),
    ...causes.map(([instruction, part]) => link(app, instruction, part, time)),
    ...(unsure > 0 ? [element("p", "faint", `${percent(unsure, time)} of the wait ${doubt}.`)] : []),
  ];
}

/**
 * An instruction with its share, which selects it. The share may be that of several `alike` ones.
 * @param {App} app @param {number} index @param {number} part @param {number} whole
 */
function link({ view, state, selection }, index, part, whole, alike = 1) {
  const { address, text, lines } = view.instructions[index];
  const choose = () => state.go({ select: selection.key("instruction", index), at: "" });
  const node = button(
    "cause code",
    choose,
    meter(percent(part, whole), part / whole, "heat"),
    hex(address),
    element("span", "", alike > 1 ? `and ${count(alike - 1)} like it: ${text}` : text),
  );
  node.title = `${text}\n${view.lines[lines[0]]?.place ?? ""}`;
  return node;
}

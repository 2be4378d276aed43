// What is selected, and what that means in each panel.

import { numbersIn } from "#state";
import { hex } from "#ui/numbers";

/** @import {Instruction, Occurrence, View} from "./data.d.ts" */
/** @import {State} from "#state" */

/** @typedef {"scope" | "line" | "instruction" | "loop" | "finding"} Kind */

/**
 * @typedef {object} Choice
 * @property {Kind | null} kind
 * @property {number} index among the view's things of that kind
 * @property {number | null} scope
 * @property {number | null} line
 * @property {number | null} instruction the one to scroll to
 * @property {Set<number>} instructions all that belong to the choice
 */

/** @type {Choice} */
const NOTHING = { kind: null, index: -1, scope: null, line: null, instruction: null, instructions: new Set() };

export class Selection {
  current = NOTHING;
  /** The occurrence that the timeline points at. @type {Occurrence | null} */
  occurrence = null;
  #state;
  #signal;

  /** @param {View} view @param {State} state @param {AbortSignal} signal */
  constructor(view, state, signal) {
    this.view = view;
    this.findings = view.answers.flatMap((answer) => answer.findings);
    this.#state = state;
    this.#signal = signal;
    this.onChange(() => this.#read());
  }

  /** Calls `listener` now, and after each change. @param {() => void} listener */
  onChange(listener) {
    this.#state.watch(["select", "at"], listener, this.#signal);
    listener();
  }

  /** @param {Kind} kind @param {number} index */
  choose(kind, index) {
    this.#state.set({ select: this.key(kind, index), at: "" });
  }

  clear() {
    this.#state.set({ select: "", at: "" });
  }

  /**
   * Names a thing in the address. Unlike an index, the name means the same in the view of another dispatch.
   * @param {Kind} kind @param {number} index
   */
  key(kind, index) {
    const { scopes, lines, instructions, loops } = this.view;
    const place = (/** @type {Instruction} */ { object, address }) => `${object}:${hex(address)}`;
    const names = {
      scope: () => `${scopes[index].name}:${scopes[index].kind}:${scopes[index].source?.split("/").at(-1) ?? ""}`,
      line: () => lines[index].place,
      instruction: () => place(instructions[index]),
      loop: () => place(instructions[loops[index].header]),
      finding: () => String(index),
    };
    return `${kind}:${names[kind]()}`;
  }

  #read() {
    const { select, at } = this.#state.values;
    const { scopes, lines, instructions, loops } = this.view;
    const lists = { scope: scopes, line: lines, instruction: instructions, loop: loops, finding: this.findings };
    const kind = /** @type {Kind} */ (select.split(":", 1)[0]);
    const index = Object.hasOwn(lists, kind) ? lists[kind].findIndex((_, each) => this.key(kind, each) === select) : -1;
    this.current = index < 0 ? NOTHING : this.choice(kind, index);
    this.occurrence = /** @type {Occurrence | null} */ (numbersIn(at, 5));
  }

  /** What it would mean to select a thing. @param {Kind} kind @param {number} index @returns {Choice} */
  choice(kind, index) {
    const { scopes, lines, instructions, loops, waits } = this.view;
    const where = (/** @type {(instruction: Instruction) => boolean} */ test) =>
      instructions.flatMap((instruction, each) => (test(instruction) ? [each] : []));
    /** @param {number[]} members @param {number | null} instruction @returns {Choice} */
    const around = (members, instruction = this.#hottest(members)) => {
      const { scopes = [], lines = [] } = instructions[instruction ?? -1] ?? {};
      return {
        kind,
        index,
        scope: scopes[0] ?? null,
        line: lines[0] ?? null,
        instruction,
        instructions: new Set(members),
      };
    };
    switch (kind) {
      case "scope": {
        const choice = around(where((instruction) => instruction.scopes.includes(index)));
        const own = instructions[choice.instruction ?? -1]?.lines.find((line) => lines[line].scope === index);
        return { ...choice, scope: index, line: own ?? scopes[index].line ?? choice.line };
      }
      case "line":
        return {
          ...around(where((instruction) => instruction.lines.includes(index))),
          scope: lines[index].scope,
          line: index,
        };
      case "instruction": {
        const causes = waits.find((wait) => wait.instruction === index)?.causes ?? [];
        return around([index, ...causes.map(([cause]) => cause)], index);
      }
      case "loop": {
        const { header, first, last, line } = loops[index];
        const body = Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
        return { ...around(body, header), line };
      }
      case "finding":
        return around(this.findings[index].instructions, this.findings[index].instructions[0] ?? null);
    }
  }

  /** @param {number[]} indices */
  #hottest(indices) {
    const all = this.view.instructions;
    return indices.length === 0 ? null : indices.reduce((a, b) => (all[b].time > all[a].time ? b : a));
  }
}

// What is chosen, and what that means in each panel.

/** @import {Instruction, View} from "./data.d.ts" */

/**
 * @typedef {object} Choice
 * @property {string} label
 * @property {number | null} scope
 * @property {number | null} line
 * @property {number | null} instruction the one to scroll to
 * @property {Set<number>} instructions all that belong to the choice
 * @property {number} [loop]
 */

/** @type {Choice} */
const NOTHING = { label: "", scope: null, line: null, instruction: null, instructions: new Set() };

export class Selection {
  current = NOTHING;
  /** @type {(() => void)[]} */
  #listeners = [];

  /** @param {View} view */
  constructor(view) {
    this.view = view;
  }

  /** @param {() => void} listener */
  onChange(listener) {
    this.#listeners.push(listener);
  }

  clear() {
    this.#set(NOTHING);
  }

  /** @param {number} scope */
  chooseScope(scope) {
    const { name, line } = this.view.scopes[scope];
    const own = this.#where((instruction) => instruction.scopes.includes(scope));
    const instruction = this.#hottest(own);
    const hottestLine = instruction === null ? null : this.#lineWithin(instruction, scope);
    this.#set({ label: name, scope, line: hottestLine ?? line, instruction, instructions: new Set(own) });
  }

  /** @param {number} line */
  chooseLine(line) {
    const { place, scope } = this.view.lines[line];
    const own = this.#where((instruction) => instruction.lines.includes(line));
    this.#set({ label: place, scope, line, instruction: this.#hottest(own), instructions: new Set(own) });
  }

  /** A wait brings the loads that it waited for. @param {number} instruction */
  chooseInstruction(instruction) {
    const { text, scopes, lines } = this.view.instructions[instruction];
    const loads = this.view.waits.find((wait) => wait.instruction === instruction)?.loads ?? [];
    const instructions = new Set([instruction, ...loads]);
    this.#set({ label: text, scope: scopes[0] ?? null, line: lines[0] ?? null, instruction, instructions });
  }

  /** @param {number} loop */
  chooseLoop(loop) {
    const { header, first, last, line } = this.view.loops[loop];
    const label = `Loop at ${this.view.instructions[header].address}`;
    const instructions = new Set(Array.from({ length: last - first + 1 }, (_, offset) => first + offset));
    const scope = line === null ? null : this.view.lines[line].scope;
    this.#set({ label, scope, line, instruction: header, instructions, loop });
  }

  /** @param {(instruction: Instruction) => boolean} test */
  #where(test) {
    return this.view.instructions.flatMap((instruction, index) => (test(instruction) ? [index] : []));
  }

  /** @param {number[]} indices */
  #hottest(indices) {
    const all = this.view.instructions;
    return indices.length === 0 ? null : indices.reduce((a, b) => (all[b].latency > all[a].latency ? b : a));
  }

  /** @param {number} instruction @param {number} scope */
  #lineWithin(instruction, scope) {
    return this.view.instructions[instruction].lines.find((line) => this.view.lines[line].scope === scope) ?? null;
  }

  /** @param {Choice} choice */
  #set(choice) {
    this.current = choice;
    this.#listeners.forEach((listener) => listener());
  }
}

// A table that draws only the rows in sight, so that its length does not matter.

import { element } from "#ui/dom";
import { clamp } from "#ui/numbers";

/** Equals `--row` in page.css. */
const ROW = 20;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width a CSS grid track
 * @property {(item: number) => Node | string} cell
 * @property {string} [kind] the class of its cells
 * @property {string} [help]
 * @property {(a: number, b: number) => number} [compare] makes it sortable
 */

/**
 * @typedef {object} Behaviour
 * @property {(item: number) => void} choose
 * @property {() => number | null} chosen
 * @property {(item: number) => string} [rowKind] further classes of a row
 * @property {(item: number) => string | null} [heading] text that takes the place of a row's cells
 */

export class Table {
  /** @type {number[]} */
  #items = [];
  /** @type {{column: Column, sign: number} | null} */
  #order = null;
  /** The row that the keyboard is on. */
  #cursor = -1;
  /** While a row is being chosen here, it must not move from under the pointer. */
  #isChoosing = false;
  /** A hidden table cannot scroll, so it does when it is next shown. */
  #isRevealDue = false;
  #body = element("div", "body");
  #head = element("div", "row head");
  #grid = element("div", "grid", this.#head, this.#body);

  /**
   * @param {HTMLElement} holder its `data-label` names the table for screen readers
   * @param {Column[]} columns
   * @param {Behaviour} behaviour
   */
  constructor(holder, columns, behaviour) {
    this.columns = columns;
    this.behaviour = behaviour;
    this.id = holder.id;
    const grid = this.#grid;
    grid.role = "grid";
    grid.ariaLabel = holder.dataset.label ?? "";
    grid.tabIndex = 0;
    grid.style.setProperty("--columns", columns.map((column) => column.width).join(" "));
    this.#head.role = "row";
    this.#head.append(...columns.map((column) => this.#header(column)));
    this.#body.role = "rowgroup";
    grid.addEventListener("scroll", () => this.#draw());
    grid.addEventListener("keydown", (event) => event.target === grid && this.#key(event));
    this.#body.addEventListener("click", (event) => {
      // Dragging over text to copy it is no choice of a row.
      if (getSelection()?.isCollapsed === false) return;
      this.#moveTo(Math.floor((event.clientY - this.#body.getBoundingClientRect().top) / ROW));
    });
    holder.replaceChildren(grid);
    new ResizeObserver(() => this.#settle()).observe(grid);
  }

  /** @param {Iterable<number>} items */
  show(items) {
    const order = this.#order;
    this.#items = [...items];
    if (order) this.#items.sort((a, b) => order.sign * (order.column.compare?.(a, b) ?? 0));
    this.#body.style.height = `${this.#items.length * ROW}px`;
    this.#grid.ariaRowCount = String(this.#items.length + 1);
    this.#cursor = this.#items.indexOf(this.behaviour.chosen() ?? -1);
    this.#draw();
  }

  /** @param {Column} column */
  sortBy(column) {
    const sign = this.#order?.column === column ? -this.#order.sign : column.kind === "number" ? -1 : 1;
    this.#order = { column, sign };
    this.columns.forEach((each, index) => {
      this.#head.children[index].ariaSort = each !== column ? null : sign > 0 ? "ascending" : "descending";
    });
    this.show(this.#items);
  }

  /**
   * Redraws, with an item in sight.
   * @param {number | null} item
   */
  reveal(item) {
    const row = this.#items.indexOf(item ?? -1);
    if (row >= 0 && !this.#isChoosing) {
      this.#cursor = row;
      this.#isRevealDue = true;
    }
    this.#settle();
  }

  #settle() {
    const { scrollTop, clientHeight } = this.#grid;
    if (this.#isRevealDue && clientHeight > 0) {
      this.#isRevealDue = false;
      const isInSight = this.#cursor * ROW >= scrollTop && (this.#cursor + 3) * ROW <= scrollTop + clientHeight;
      if (!isInSight) this.#grid.scrollTop = Math.floor(this.#cursor - clientHeight / ROW / 3) * ROW;
    }
    this.#draw();
  }

  /** @param {Column} column */
  #header(column) {
    const cell = element("div", column.kind ?? "", column.title);
    cell.role = "columnheader";
    cell.title = column.help ?? "";
    if (column.compare) {
      const button = element("button", "", column.title);
      button.addEventListener("click", () => this.sortBy(column));
      cell.replaceChildren(button);
    }
    return cell;
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const page = Math.floor(this.#grid.clientHeight / ROW) - 2;
    const all = this.#items.length;
    /** @type {Record<string, number | undefined>} */
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -all, End: all, Enter: 0 };
    const step = steps[event.key];
    if (step === undefined) return;
    event.preventDefault();
    this.#moveTo(this.#cursor + step);
  }

  /** @param {number} row */
  #moveTo(row) {
    if (this.#items.length === 0) return;
    const grid = this.#grid;
    this.#cursor = clamp(row, 0, this.#items.length - 1);
    grid.scrollTop = clamp(grid.scrollTop, (this.#cursor + 2) * ROW - grid.clientHeight, this.#cursor * ROW);
    this.#isChoosing = true;
    this.behaviour.choose(this.#items[this.#cursor]);
    this.#isChoosing = false;
    this.#draw();
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.#grid.scrollTop / ROW) - 4);
    const inSight = this.#items.slice(first, first + Math.ceil(this.#grid.clientHeight / ROW) + 8);
    this.#body.replaceChildren(...inSight.map((item, offset) => this.#row(item, first + offset)));
    this.#grid.setAttribute("aria-activedescendant", `${this.id}-${this.#cursor}`);
  }

  /** @param {number} item @param {number} position */
  #row(item, position) {
    const heading = this.behaviour.heading?.(item) ?? null;
    const cells =
      heading === null
        ? this.columns.map((column) => element("div", column.kind ?? "", column.cell(item)))
        : [element("div", "heading", heading)];
    cells.forEach((cell) => (cell.role = "gridcell"));
    const row = element("div", `row ${this.behaviour.rowKind?.(item) ?? ""}`, ...cells);
    row.classList.toggle("cursor", position === this.#cursor);
    row.role = "row";
    row.id = `${this.id}-${position}`;
    row.ariaRowIndex = String(position + 2);
    row.ariaSelected = String(item === this.behaviour.chosen());
    row.style.top = `${position * ROW}px`;
    return row;
  }
}

// Everything that the user has chosen. It is kept in the address, so that Back, reload and links work.

/** Each is a parameter after the `#` of the address, and is empty while the user has not chosen. */
const EMPTY = {
  /** The number of the dispatch that is shown alone. */
  dispatch: "",
  tab: "",
  search: "",
  /** What is selected, as selection.js names it. */
  select: "",
  /** One `Occurrence` of the selection, with commas. */
  at: "",
  /** The first and last time in sight, with a comma. */
  window: "",
};

/** @typedef {keyof typeof EMPTY} Key */

/** Browsers limit how often the address may change, and a drag changes the window in every frame. */
const WRITE_DELAY_MS = 150;

export class State {
  values = State.#fromAddress();
  /** @type {Set<{keys: Key[], listener: () => void}>} */
  #watchers = new Set();
  #timer = 0;

  constructor() {
    addEventListener("popstate", () => {
      clearTimeout(this.#timer);
      this.#apply(State.#fromAddress());
    });
  }

  /**
   * Calls `listener` whenever one of `keys` is set, until `signal` ends that.
   * @param {Key[]} keys @param {() => void} listener @param {AbortSignal} [signal]
   */
  watch(keys, listener, signal) {
    const watcher = { keys, listener };
    this.#watchers.add(watcher);
    signal?.addEventListener("abort", () => this.#watchers.delete(watcher));
  }

  /** A small change, which Back passes over. @param {Partial<typeof EMPTY>} changes */
  set(changes) {
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(() => history.replaceState(null, "", this.#address()), WRITE_DELAY_MS);
    this.#apply(changes);
  }

  /** A jump, which Back undoes. @param {Partial<typeof EMPTY>} changes */
  go(changes) {
    clearTimeout(this.#timer);
    history.replaceState(null, "", this.#address());
    this.#apply(changes);
    if (this.#address() !== location.href) history.pushState(null, "", this.#address());
  }

  /** Watchers also hear of a value that is set again: to choose a row twice is to ask to see it. @param {Partial<typeof EMPTY>} changes */
  #apply(changes) {
    Object.assign(this.values, changes);
    for (const { keys, listener } of this.#watchers) if (keys.some((key) => key in changes)) listener();
  }

  #address() {
    const parameters = new URLSearchParams(Object.entries(this.values).filter(([, value]) => value !== ""));
    return `${location.href.split("#")[0]}#${String(parameters).replace(/%2C|%3A/g, decodeURIComponent)}`;
  }

  static #fromAddress() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    const values = { ...EMPTY };
    for (const key of /** @type {Key[]} */ (Object.keys(values))) values[key] = parameters.get(key) ?? "";
    return values;
  }
}

/** The numbers in a value with commas; null unless it has `count` of them. @param {string} value @param {number} count */
export function numbersIn(value, count) {
  const numbers = value.split(",").map(Number);
  return numbers.length === count && numbers.every(Number.isFinite) ? numbers : null;
}

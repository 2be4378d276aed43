// What `sqtt html` puts into the page. src/html/data.rs is the other side. A number that names a thing is its index.

export interface Page {
  title: string;
  unit: "cycles" | "ns";
  verdict: "ok" | "partial" | "empty" | "damaged";
  facts: [label: string, count: number][];
  problems: string[];
  notes: string[];
  views: PackedView[];
}

/** A `View` as gzip and base64, unpacked when it is chosen. */
export interface PackedView {
  label: string;
  packed: string;
}

/** One dispatch, or all of them. */
export interface View {
  /** The sum of the waves' or threads' lifetimes, of which every share is a part. */
  total: number;
  scopes: Scope[];
  flame: Frame[];
  timeline: Timeline;
  lines: Line[];
  instructions: Instruction[];
  loops: Loop[];
  waits: Wait[];
  /** What was aggregated or left out, by panel. */
  notes: Record<"functions" | "flame" | "timeline" | "code", string[]>;
}

/** A kernel, function, scope or point. */
export interface Scope {
  name: string;
  source: string | null;
  hue: number;
  line: number | null;
  /** Absent for what the function table does not list. */
  cost: Cost | null;
}

export interface Cost {
  calls: number;
  total: number;
  own: number;
  median: number;
  /** Its own time by wave state. */
  states: [executing: number, stalled: number, waiting: number, idle: number] | null;
}

/** Each comes before the frames that it calls. */
export type Frame = [scope: number, depth: number, start: number, total: number];

export interface Timeline {
  length: number;
  tracks: Track[];
  /** The time that one column of a track's `states` stands for. */
  stateWidth: number;
  /** The mean number of resident waves in each stretch of `occupancyWidth`. */
  occupancy: number[];
  occupancyWidth: number;
  losses: [begin: number, end: number, cause: string][];
}

/** A wave slot or thread. */
export interface Track {
  group: string;
  name: string;
  /** Whether it has more to show than the lifetimes of its waves. */
  detailed: boolean;
  /** By depth, then by time. Points come last. */
  rows: Slice[][];
  /** Four hex digits a column: how many fifteenths of it each wave state took. */
  states: string;
}

/** Where `count` is above 1, it stands for that many short slices and is named after the longest. */
export type Slice = [begin: number, length: number, scope: number, count: number, cutOff: 0 | 1];

/** A line of source or, with `number` 0, the heading of a file. */
export interface Line {
  number: number;
  text: string;
  /** `file:line`, short. */
  place: string;
  time: number;
  scope: number | null;
}

/** An instruction or, without `address`, the heading of a function. */
export interface Instruction {
  address: string | null;
  text: string;
  hits: number;
  latency: number;
  stall: number;
  idle: number;
  /** Its own line, then those that it was inlined at. */
  lines: number[];
  /** The functions that it is part of, innermost first. */
  scopes: number[];
  target: number | null;
}

export interface Loop {
  time: number;
  trips: number;
  /** Of one iteration: the median, and the 90th percentile. */
  median: number;
  slow: number;
  /** The instruction that each iteration begins with, and the first and last of the body. */
  header: number;
  first: number;
  last: number;
  line: number | null;
}

export interface Wait {
  instruction: number;
  time: number;
  loads: number[];
  ambiguous: boolean;
}

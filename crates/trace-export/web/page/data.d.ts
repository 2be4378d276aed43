// What sqtt hands to the page. src/html/data.rs is the other side. A number that names a thing is its index.

export interface Page {
  title: string;
  unit: "cycles" | "ns";
  /** The options that leave part of the capture out, in words. */
  filter: string | null;
  /** What the file leaves out. */
  notes: string[];
  /** Each `View` and tile that the file holds, by its path, as gzip and base64. Null when `sqtt view` serves them. */
  parts: Record<string, string> | null;
}

/** How far `sqtt view` has come with its first pass. */
export interface Progress {
  done: number;
  total: number;
  isComplete: boolean;
}

/** One dispatch, or all of them. */
export interface View {
  /** It covers only the start of the capture, while the rest is being read. */
  isPreview: boolean;
  verdict: Verdict;
  /** The sum of the waves' or threads' lifetimes, of which every share is a part. */
  total: number;
  answers: Answer[];
  scopes: Scope[];
  flame: Frame[];
  timeline: Timeline;
  lines: Line[];
  instructions: Instruction[];
  loops: Loop[];
  waits: Wait[];
  /** The files that `lines` were read from. */
  sourceFiles: string[];
  /** What was summed up or left out, by panel. */
  notes: Record<"functions" | "timeline" | "code", string[]>;
}

export interface Verdict {
  grade: "ok" | "partial" | "empty" | "damaged";
  facts: [label: string, count: number][];
  problems: string[];
  notes: string[];
}

/** What `sqtt explain` says of one kernel. */
export interface Answer {
  kernel: string;
  bound: Bound | null;
  lacksCode: boolean;
  /** What limits its occupancy, as a sentence. */
  limiter: string | null;
  findings: Finding[];
  counters: [name: string, sum: number][];
}

/** The use of the unit that does the kernel's arithmetic. */
export interface Bound {
  /** One of the timeline's kinds of instruction. */
  unit: number;
  message: string;
  busy: number;
  cycles: number;
  idle: [cause: string, cycles: number][];
  mainLoop: number | null;
}

export interface Finding {
  kind: string;
  /** Of the kernel's time, from 0 to 1. */
  share: number;
  /** How many times as fast the kernel would be without it, in words. */
  gain: string;
  message: string;
  advice: string;
  /** For each group of instructions behind it, the one to change and the group's share. */
  evidence: [instruction: number, share: number, alike: number][];
  /** All of those instructions. The first is where the most time went. */
  instructions: number[];
}

/** A kernel, function, loop, phase, scope or point. */
export interface Scope {
  name: string;
  /** What tells the name apart from the others. */
  short: string;
  kind: string;
  source: string | null;
  hue: number;
  line: number | null;
  /** Null for what the function table does not list. */
  cost: Cost | null;
  examples: Examples | null;
}

export interface Cost {
  calls: number;
  /** Whether the calls were worked out from how often instructions repeat, or there may have been more. */
  callsSign: "" | "≈" | "≥";
  total: number;
  own: number;
  /** Within about 3%. */
  median: number;
  slowest: number;
  /** Its own time by wave state. */
  states: [executing: number, stalled: number, waiting: number, idle: number] | null;
}

/** One span or executed instruction, in the time of its trace. The depth of an instruction is -1. */
export type Occurrence = [trace: number, slot: number, depth: number, begin: number, length: number];

export interface Examples {
  slowest: Occurrence;
  /** Its length is within about 3% of the median. */
  median: Occurrence;
}

/** Each comes before the frames that it calls. */
export type Frame = [scope: number, depth: number, start: number, total: number];

export interface Timeline {
  length: number;
  dispatches: Dispatch[];
  tracks: Track[];
  /** In order of `number`. */
  traces: Trace[];
}

export interface Dispatch {
  /** Its place in the capture, which names its view. */
  number: number;
  label: string;
  begin: number;
  length: number;
}

/** A wave slot or thread, which the dispatches of a GPU share. */
export interface Track {
  /** The engine, or the CPU process. */
  engine: string;
  /** The compute unit; empty for a thread. */
  unit: string;
  simd: number | null;
  name: string;
  hasInstructions: boolean;
  /** Whether it has more to show than the lifetimes of its waves. */
  isDetailed: boolean;
  /** The depths at which it has slices, from top to bottom. */
  depths: number[];
  /** The depth that is shown while the track is folded: that of its main loop's trips, or 0. */
  mainDepth: number;
}

/** The overview of one engine in one dispatch, or of one thread. Its times count from the start of the trace. */
export interface Trace {
  /** Its place in the capture. */
  number: number;
  dispatch: number;
  engine: string;
  /** What to add to its times to get the timeline's. */
  offset: number;
  /** Tile `n` holds the exact data from `cuts[n]` up to `cuts[n + 1]`. */
  cuts: number[];
  /** The view's scope for each of the numbers that this trace and its tiles use. */
  scopes: number[];
  /** The view's loop for each of the numbers that its trips use, if that is listed. */
  loops: (number | null)[];
  /** The time that one column of `states` and `units` stands for. */
  columnWidth: number;
  slots: Slot[];
  /** By the SIMD's first slot. Four hex digits a column: how busy each unit is. */
  units: Record<number, string>;
  usedUnits: boolean[];
  occupancy: Series;
  counters: Series[];
  losses: [begin: number, end: number, cause: string][];
}

export interface Slot {
  slot: number;
  track: number;
  /** Four hex digits a column: how many fifteenths of it each wave state took. */
  states: string;
  /** A span shorter than this is in `rows` only as a sample; 0 if all are there. */
  grain: number;
  /** By depth, in order of time. */
  rows: Record<number, Slice[]>;
}

/** A value for each `width` of time. */
export interface Series {
  name: string;
  width: number;
  values: number[];
}

/**
 * A span or point or, if `trip` is not 0, that trip of the loop in `scope`.
 * A sample is drawn wider by `before` and `after`, over the time that it stands for.
 */
export type Slice = [
  begin: number,
  length: number,
  scope: number,
  flags: number,
  trip: number,
  before?: number,
  after?: number,
];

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
  /** The number of its code object. */
  object: number;
  address: number | null;
  text: string;
  /** The cycles of waves' lifetimes that it accounts for. */
  time: number;
  hits: number;
  latency: number;
  stall: number;
  idle: number;
  /** Its own line, then those that it was inlined at. */
  lines: number[];
  /** The scopes that it is part of, innermost first. */
  scopes: number[];
  target: number | null;
  examples: Examples | null;
}

export interface Loop {
  kernel: string;
  time: number;
  trips: number;
  /** Of one trip, within about 3%: the median, and the 90th percentile. */
  median: number;
  slow: number;
  /** The instruction that each trip begins with, and the first and last of the body. */
  header: number;
  first: number;
  last: number;
  line: number | null;
  /** Of its trips. */
  examples: Examples | null;
}

/** A wait for memory, or a barrier. */
export interface Wait {
  kernel: string;
  instruction: number;
  isBarrier: boolean;
  time: number;
  /** The loads that it waited for or, for a barrier, what had held the last wave. The costliest first. */
  causes: [instruction: number, time: number][];
  /** The part of `time` that any of several loads may have caused, or a wave that is not traced. */
  unsure: number;
}

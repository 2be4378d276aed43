// Starts the page, and shows the view that the address names. docs/page.md describes how the modules fit together.

import { showFindings } from "#panels/findings";
import { showFlame } from "#panels/flame";
import { showFunctions } from "#panels/functions";
import { showPicker, showProgress, showVerdict, wireHeader } from "#panels/header";
import { showInspector } from "#panels/inspector";
import { showInstructions, showSource } from "#panels/listings";
import { showLoops, showWaits } from "#panels/loops-and-waits";
import { showResults } from "#panels/results";
import { showTabs } from "#panels/tabs";
import { has, load, progress } from "#parts";
import { Search } from "#search";
import { Selection } from "#selection";
import { State } from "#state";
import { Occurrences } from "#timeline/occurrences";
import { Tiles } from "#timeline/tiles";
import { Timeline } from "#timeline/timeline";
import { byId, hideTooltip, status } from "#ui/dom";
import { wireSplitters } from "#ui/splitters";

/** @import {View} from "./data.d.ts" */

/**
 * What each panel is given.
 * @typedef {object} App
 * @property {View} view
 * @property {State} state
 * @property {Selection} selection
 * @property {Search} search
 * @property {Tiles} tiles
 * @property {Occurrences} occurrences
 * @property {AbortSignal} signal ends the panel's listeners when another view is shown
 */

const PANELS = [
  showVerdict,
  showTabs,
  showFindings,
  showFunctions,
  showFlame,
  showLoops,
  showWaits,
  showResults,
  showInspector,
  showSource,
  showInstructions,
];
const POLL_MS = 250;

const state = new State();
let shown = new AbortController();

/** @param {string} path @returns {Promise<View>} */
async function loadView(path) {
  return (await load(path)).json();
}

/** @param {View} view */
function show(view) {
  shown.abort();
  const { signal } = (shown = new AbortController());
  const selection = new Selection(view, state, signal);
  const tiles = new Tiles(view);
  const occurrences = new Occurrences(view, state, selection, tiles);
  const app = { view, state, selection, search: new Search(view, state, signal), tiles, occurrences, signal };
  for (const [panel, notes] of Object.entries(view.notes)) byId(`${panel}-notes`).textContent = notes.join(" ");
  const files = view.sourceFiles.map((path) => path.split("/").at(-1));
  if (files.length > 0) byId("code-notes").append(` This page holds lines of ${files.join(", ")}.`);
  PANELS.forEach((showPanel) => showPanel(app));
  new Timeline(app);
}

/** `sqtt view` first reads the start of a large capture, and that is shown while it reads the rest. */
async function awaitFirstPass() {
  let reached = await progress();
  if (!reached.isComplete) loadView("preview").then((view) => view.isPreview && !reached.isComplete && show(view));
  for (; !reached.isComplete; reached = await progress()) {
    showProgress(reached);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
  showProgress(reached);
}

/** @param {View} whole */
async function followPicker(whole) {
  /** @type {string | null} */
  let wanted = null;
  const follow = async () => {
    if (wanted === state.values.dispatch) return;
    const dispatch = (wanted = state.values.dispatch);
    const isOwn =
      whole.timeline.dispatches.some(({ number }) => String(number) === dispatch) && has(`views/${dispatch}`);
    document.body.ariaBusy = "true";
    status(isOwn ? "Reading the dispatch…" : "");
    const view = isOwn ? await loadView(`views/${dispatch}`) : whole;
    if (dispatch !== wanted) return;
    show(view);
    document.body.ariaBusy = "false";
  };
  state.watch(["dispatch"], follow);
  await follow();
}

addEventListener("unhandledrejection", (event) => status(event.reason.message));
addEventListener("scroll", hideTooltip, true);
wireHeader(state);
wireSplitters();
awaitFirstPass().then(async () => {
  const whole = await loadView("views/all");
  showPicker(whole, state);
  await followPicker(whole);
});

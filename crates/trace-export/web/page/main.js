// Shows the verdict, and the panels of the dispatch that is chosen.

import { showInstructions, showLoops, showSource, showWaits } from "#code";
import { byId, count, element, hideTooltip, inputById } from "#dom";
import { showFlame } from "#flame";
import { showFunctions } from "#functions";
import { Selection } from "#selection";
import { Timeline } from "#timeline";

/** @import {Page, View} from "./data.d.ts" */

const MEANINGS = {
  ok: "The capture is sound",
  partial: "Some of this page is missing or unsure",
  empty: "The capture holds nothing to show",
  damaged: "The capture is damaged",
};

/** @type {Page} */
const page = JSON.parse(byId("data").textContent ?? "");
const picker = inputById("dispatch");
/** @type {{selection: Selection, timeline: Timeline} | null} */
let shown = null;

function showVerdict() {
  document.title = `${page.title} · sqtt`;
  byId("title").textContent = page.title;
  byId("verdict").className = page.verdict;
  byId("grade").textContent = page.verdict;
  byId("meaning").textContent = MEANINGS[page.verdict];
  byId("facts").append(...page.facts.map(([label, n]) => element("span", "", element("b", "", count(n)), ` ${label}`)));
  byId("problems").append(
    ...page.problems.map((problem) => element("li", "", problem)),
    ...page.notes.map((note) => element("li", "faint", note)),
  );
}

/** @param {string} packed @returns {Promise<View>} */
function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function showView() {
  const wanted = picker.value;
  document.body.ariaBusy = "true";
  const view = await unpack(page.views[Number(wanted)].packed);
  if (picker.value !== wanted) return;

  const contents = {
    functions: view.flame,
    flame: view.flame,
    timeline: view.timeline.tracks,
    loops: view.loops,
    waits: view.waits,
    source: view.lines,
    isa: view.instructions,
  };
  for (const [panel, items] of Object.entries(contents)) byId(`${panel}-panel`).hidden = items.length === 0;
  for (const [panel, notes] of Object.entries(view.notes)) byId(`${panel}-notes`).textContent = notes.join(" ");

  const selection = new Selection(view);
  for (const show of [showFunctions, showFlame, showLoops, showWaits, showSource, showInstructions]) {
    show(view, selection, page.unit);
  }
  shown = { selection, timeline: new Timeline(view, selection, page.unit) };
  selection.onChange(() => {
    byId("choice").hidden = selection.current.label === "";
    byId("choice-label").textContent = selection.current.label;
  });
  byId("choice").hidden = true;
  document.body.ariaBusy = "false";
}

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  byId("theme").textContent = isDark ? "Light" : "Dark";
  shown?.timeline.redraw();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
byId("theme").onclick = () => setTheme(!document.documentElement.classList.contains("dark"));
byId("choice").onclick = () => shown?.selection.clear();
addEventListener("scroll", hideTooltip, true);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") shown?.selection.clear();
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});

setTheme(prefersDark.matches);
showVerdict();
picker.append(...page.views.map((view, index) => new Option(view.label, String(index))));
picker.onchange = showView;
await showView();

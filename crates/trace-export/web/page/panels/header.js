// The bar at the top: the title, the verdict, the dispatch picker, search and the theme.

import { has, page } from "#parts";
import { byId, element, inputById, isKeyTaken } from "#ui/dom";
import { count, percent } from "#ui/numbers";

/** @import {App} from "#main" */
/** @import {Progress, View} from "../data.d.ts" */
/** @import {State} from "#state" */

const MEANINGS = {
  ok: "The capture is sound",
  partial: "Some of this page is missing or unsure",
  empty: "The capture holds nothing to show",
  damaged: "The capture is damaged",
};

/** The parts that are the same in every view. @param {State} state */
export function wireHeader(state) {
  document.title = `${page.title} · sqtt`;
  byId("title").textContent = page.title;
  byId("filter").textContent = page.filter ?? "";

  const search = inputById("search");
  search.value = state.values.search;
  search.oninput = () => state.set({ search: search.value, tab: search.value ? "results" : "" });
  state.watch(["search"], () => (search.value = state.values.search));
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && event.target === search) {
      state.set({ search: "" });
      search.blur();
    } else if (event.key === "Escape") state.set({ select: "", at: "" });
    else if (event.key === "/" && !isKeyTaken(event)) {
      event.preventDefault();
      search.focus();
      search.select();
    }
  });

  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  byId("theme").onclick = () => setTheme(!document.documentElement.classList.contains("dark"));
  setTheme(prefersDark.matches);
}

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  byId("theme").textContent = isDark ? "Light" : "Dark";
  dispatchEvent(new Event("themechange"));
}

/** @param {View} whole @param {State} state */
export function showPicker({ timeline: { dispatches } }, state) {
  const picker = inputById("dispatch");
  const options = dispatches.map(
    ({ number, label, length }) => new Option(`${label} (${count(length)} ${page.unit})`, String(number)),
  );
  const all = `All ${count(options.length)} ${page.unit === "cycles" ? "dispatches" : "processes"}`;
  if (options.length === 1) picker.append(new Option(options[0].text, ""));
  else picker.append(new Option(all, ""), ...options.filter((option) => has(`views/${option.value}`)));
  picker.hidden = options.length === 0;
  const follow = () => {
    picker.value = state.values.dispatch;
    picker.value ||= "";
  };
  picker.onchange = () => state.go({ dispatch: picker.value, window: "", at: "" });
  state.watch(["dispatch"], follow);
  follow();
}

/** @param {App} app */
export function showVerdict({ view: { verdict, isPreview } }) {
  const { grade, facts, problems, notes } = verdict;
  byId("verdict").className = grade;
  byId("grade").hidden = isPreview;
  byId("grade").textContent = grade;
  byId("grade").title = MEANINGS[grade];
  byId("facts").replaceChildren(
    ...facts.map(([label, n]) => element("span", "", element("b", "", count(n)), ` ${label}`)),
  );
  byId("problems").replaceChildren(
    ...problems.map((problem) => element("li", "", problem)),
    ...[...notes, ...page.notes].map((note) => element("li", "faint", note)),
  );
}

/** @param {Progress} progress */
export function showProgress({ done, total, isComplete }) {
  byId("progress").hidden = isComplete;
  byId("progress-bar").setAttribute("value", String(done / total || 0));
  byId("progress-text").textContent =
    `Reading the capture: ${percent(done, total)}. Until then, the figures are those of its start.`;
}

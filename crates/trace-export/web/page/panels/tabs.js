// The tabs of the side panel. The first that has anything to show is open by default.

import { byId } from "#ui/dom";

/** @import {App} from "#main" */

/** @param {App} app */
export function showTabs({ view, state, search, signal }) {
  const follow = () => {
    const hasContent = {
      findings: view.answers.length > 0,
      functions: true,
      loops: view.loops.length > 0,
      waits: view.waits.length > 0,
      results: search.isActive,
    };
    const offered = Object.entries(hasContent).flatMap(([tab, isOffered]) => (isOffered ? [tab] : []));
    const open = offered.includes(state.values.tab) ? state.values.tab : offered[0];
    for (const tab of Object.keys(hasContent)) {
      const button = byId(`${tab}-tab`);
      button.hidden = !offered.includes(tab);
      button.ariaSelected = String(tab === open);
      button.onclick = () => state.set({ tab });
      byId(`${tab}-panel`).hidden = tab !== open;
    }
  };
  state.watch(["tab", "search"], follow, signal);
  follow();
}

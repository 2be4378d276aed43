// The bars between panels. Each sets the CSS variable in its `data-size` to the size of the panel before it.

import { clamp } from "#ui/numbers";

const LEAST_SIZE = 120;
const KEY_STEP = 24;

export function wireSplitters() {
  for (const bar of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".splitter"))) {
    const isUpright = bar.getAttribute("aria-orientation") === "vertical";
    const size = (/** @type {Element | null} */ node) =>
      node?.getBoundingClientRect()[isUpright ? "width" : "height"] ?? 0;
    const move = (/** @type {number} */ pixels) => {
      const wanted = clamp(size(bar.previousElementSibling) + pixels, LEAST_SIZE, size(bar.parentElement) - LEAST_SIZE);
      document.body.style.setProperty(bar.dataset.size ?? "", `${wanted}px`);
    };
    bar.onpointerdown = (event) => bar.setPointerCapture(event.pointerId);
    bar.onpointermove = (event) => {
      if (bar.hasPointerCapture(event.pointerId)) move((isUpright ? event.offsetX : event.offsetY) - size(bar) / 2);
    };
    bar.onkeydown = (event) => {
      const direction = (isUpright ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"]).indexOf(event.key);
      if (direction >= 0) move(direction === 0 ? -KEY_STEP : KEY_STEP);
    };
  }
}

// Zoom and search for the flame graph's SVG. A click or Enter zooms in, Escape zooms out, and / searches.
"use strict";

/** @typedef {{element: SVGSVGElement, name: string, left: number, width: number, top: number}} Frame */

/** Positions are written with nine decimals of a percent. */
const ROUNDING = 1e-8;

const statusLine = /** @type {Element} */ (document.getElementById("status"));
const summary = `${statusLine.textContent}. Click to zoom, Escape to reset.`;
let restingStatus = summary;

/** @type {Frame[]} Each comes before those that it calls. */
const allFrames = Array.from(document.querySelectorAll(/** @type {"svg"} */ ("svg.frame")), (element) => ({
  element,
  name: element.querySelector("text")?.textContent ?? "",
  left: parseFloat(element.getAttribute("x") ?? ""),
  width: parseFloat(element.getAttribute("width") ?? ""),
  top: parseFloat(element.getAttribute("y") ?? ""),
}));

/** @param {Omit<Frame, "element" | "name">} target */
function zoom(target) {
  for (const { element, left, width, top } of allFrames) {
    const overlap = Math.min(left + width, target.left + target.width) - Math.max(left, target.left);
    const isOuter = top < target.top;
    element.style.display = overlap > ROUNDING ? "" : "none";
    element.classList.toggle("outer", isOuter);
    element.setAttribute("x", `${isOuter ? 0 : ((left - target.left) / target.width) * 100}%`);
    element.setAttribute("width", `${isOuter ? 100 : (width / target.width) * 100}%`);
  }
}

/** @param {string} text */
function search(text) {
  let share = 0;
  let counted = 0;
  for (const { element, name, left, width } of allFrames) {
    const isFound = text !== "" && name.toLowerCase().includes(text.toLowerCase());
    element.classList.toggle("found", isFound);
    // A match within a match is the same time.
    if (isFound && left > counted - ROUNDING) {
      share += width;
      counted = left + width;
    }
  }
  restingStatus = text === "" ? summary : `Matches hold ${share.toFixed(2)}% of the time.`;
  statusLine.textContent = restingStatus;
}

function addSearchBox() {
  const input = /** @type {HTMLInputElement} */ (document.createElementNS("http://www.w3.org/1999/xhtml", "input"));
  input.placeholder = "Search ( / )";
  input.setAttribute("aria-label", "Search");
  input.addEventListener("input", () => search(input.value));
  const holder = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
  holder.setAttribute("y", "4");
  holder.setAttribute("width", "100%");
  holder.setAttribute("height", "30");
  holder.append(input);
  statusLine.after(holder);
  return input;
}

const searchBox = addSearchBox();
statusLine.textContent = restingStatus;

for (const frame of allFrames) {
  const { element } = frame;
  const describe = () => (statusLine.textContent = element.querySelector("title")?.textContent ?? "");
  element.tabIndex = 0;
  element.addEventListener("click", () => zoom(frame));
  element.addEventListener("keydown", (event) => event.key === "Enter" && zoom(frame));
  element.addEventListener("mouseenter", describe);
  element.addEventListener("focus", describe);
  element.addEventListener("mouseleave", () => (statusLine.textContent = restingStatus));
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    searchBox.value = "";
    search("");
    zoom({ left: 0, width: 100, top: 0 });
  } else if (event.key === "/" && event.target !== searchBox) {
    event.preventDefault();
    searchBox.focus();
  }
});

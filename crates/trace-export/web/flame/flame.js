// Zoom and search for the flame graph's SVG. A click or Enter zooms in, Escape or the Reset button zooms out,
// and / searches.
"use strict";

/** @typedef {{element: SVGSVGElement, name: string, left: number, width: number, top: number}} Frame */

/** Positions are written with nine decimals of a percent. */
const ROUNDING = 1e-8;

const statusLine = /** @type {Element} */ (document.getElementById("status"));
const summary = `${statusLine.textContent}. Click to zoom.`;
let restingStatus = summary;

/** @type {Frame[]} Each comes before those that it calls. */
const allFrames = Array.from(document.querySelectorAll(/** @type {"svg"} */ ("svg.frame")), (element) => ({
  element,
  // A label may be shortened, so the name is what precedes the figures in the tooltip.
  name: element.querySelector("title")?.textContent.replace(/: [^:]*$/, "") ?? "",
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

function reset() {
  searchBox.value = "";
  search("");
  zoom({ left: 0, width: 100, top: 0 });
}

/** Adds the search box, which it returns, and the Reset button. */
function addControls() {
  const XHTML = "http://www.w3.org/1999/xhtml";
  const input = /** @type {HTMLInputElement} */ (document.createElementNS(XHTML, "input"));
  input.placeholder = "Search ( / )";
  input.setAttribute("aria-label", "Search");
  input.addEventListener("input", () => search(input.value));
  const button = document.createElementNS(XHTML, "button");
  button.id = "reset";
  button.textContent = "Reset (Esc)";
  button.addEventListener("click", reset);
  const holder = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
  holder.setAttribute("y", "4");
  holder.setAttribute("width", "100%");
  holder.setAttribute("height", "30");
  holder.append(input, button);
  statusLine.after(holder);
  return input;
}

const searchBox = addControls();
document.getElementById("paper")?.addEventListener("click", reset);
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
    reset();
  } else if (event.key === "/" && event.target !== searchBox) {
    event.preventDefault();
    searchBox.focus();
  }
});

// The answer of `sqtt explain`: matrix use, limiter and findings, each a link to its evidence.

import { KINDS } from "#timeline/palette";
import { button, byId, element, meter } from "#ui/dom";
import { count, hex, percent } from "#ui/numbers";

/** @import {App} from "#main" */
/** @import {Answer, Bound, Finding} from "../data.d.ts" */

/** Smaller causes of idle time are not named. */
const LEAST_SHARE = 0.01;

/** @param {App} app */
export function showFindings(app) {
  const holder = byId("findings");
  holder.replaceChildren(...app.view.answers.map((answer) => section(app, answer)));
  app.selection.onChange(() => {
    const { kind, index } = app.selection.current;
    holder
      .querySelectorAll(".finding")
      .forEach((card, finding) => (card.ariaPressed = String(kind === "finding" && index === finding)));
  });
}

/** @param {App} app @param {Answer} answer */
function section(app, { kernel, bound, lacksCode, limiter, findings, counters }) {
  const node = element("div", "answer", element("h3", "", kernel));
  const remark = (/** @type {string} */ text) => node.append(element("p", "faint", text));
  if (bound) node.append(...unitUse(app, bound));
  else remark("The trace holds none of its instructions.");
  if (lacksCode) remark("Its code is missing or wrong, so matrix operations count as VALU work.");
  if (limiter) node.append(button("sentence", () => showEvidence(app, "loop", null), limiter));
  node.append(...findings.map((finding) => card(app, finding)));
  if (bound && findings.length === 0) remark("No findings.");
  if (counters.length > 0) {
    const cells = counters.flatMap(([name, sum]) => [
      element("span", "code", name),
      element("span", "number", count(sum)),
    ]);
    node.append(
      element("h4", "", "Counters, summed over the traced engines"),
      element("div", "pairs counters", ...cells),
    );
  }
  return node;
}

/**
 * Goes to a typical occurrence. What has none, such as a tail or too few waves, shows in the whole timeline.
 * @param {App} app @param {"loop" | "finding"} kind @param {number | null} index
 */
function showEvidence({ state, selection, occurrences }, kind, index) {
  const choice = index === null ? null : selection.choice(kind, index);
  if (choice && occurrences.examples(choice)) occurrences.go("median", choice);
  else state.go({ select: index === null ? "" : selection.key(kind, index), at: "", window: "" });
}

/** @param {App} app @param {Bound} bound */
function unitUse(app, { unit, message, busy, cycles, idle, mainLoop }) {
  const bar = element("span", "use", meter("", busy / cycles, "bar"));
  bar.style.setProperty("--unit", `var(--${KINDS[unit].colour})`);
  const headline = element("div", "headline", element("b", "", percent(busy, cycles)), `${KINDS[unit].name} use`, bar);
  headline.title = `Busy for ${count(busy)} of ${count(cycles)} cycles of the traced SIMDs`;
  const sentence = button("sentence", () => showEvidence(app, "loop", mainLoop), message);

  const causes = idle.filter(([, part]) => part >= cycles * LEAST_SHARE);
  const largest = causes.slice(0, 2).map(([cause, part]) => `${cause} ${percent(part, cycles)}`);
  const rows = causes.flatMap(([cause, part]) => [
    element("span", "", cause),
    meter(percent(part, cycles), part / cycles, "bar"),
  ]);
  const details = element(
    "details",
    "",
    element("summary", "", `Idle for ${largest.join(", ")}${causes.length > 2 ? ", …" : ""}`),
    element("div", "pairs", ...rows),
  );
  return causes.length > 0 ? [headline, sentence, details] : [headline, sentence];
}

/** @param {App} app @param {Finding} finding */
function card(app, finding) {
  const { instructions, lines } = app.view;
  const subject = instructions[finding.evidence[0]?.[0]];
  const line = lines[subject?.lines[0]];
  const evidence = subject
    ? [line?.place ?? hex(subject.address), line?.text.trim() || subject.text].join("  ")
    : "Show on the timeline";
  return button(
    "finding",
    () => showEvidence(app, "finding", app.selection.findings.indexOf(finding)),
    element(
      "span",
      "stake",
      element("b", "", percent(finding.share, 1)),
      finding.kind,
      element("span", "faint", `up to ${finding.gain} as fast`),
    ),
    element("span", "message", finding.message),
    element("span", "faint", `Try: ${finding.advice}`),
    element("span", "evidence code", evidence),
  );
}

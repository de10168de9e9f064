// Showing decisions and scores.

import { h } from "./dom.js";

const WORDS = { match: "Match", no_match: "No match", uncalibrated: "Uncalibrated" };

export const badge = (decision) => h(`span.badge.${decision}`, WORDS[decision]);

const NEAR = 0.05;

/** A word of advice if a score only just fails. */
export const nearMiss = (score, threshold) =>
  threshold !== null &&
  score < threshold &&
  score >= threshold - NEAR &&
  h("small.near", "A near miss. Try a sharper photo, taken from the front.");

export const figure = (value) => value.toFixed(3);

export const thresholdNote = (threshold) =>
  threshold === null
    ? "These options have no measured threshold. Set Threshold under Options to get a verdict."
    : `A match needs a score of ${figure(threshold)}.`;

/** A score with its decision, and how it stands to the threshold. */
export const verdictView = ({ decision, score, energy, threshold }) => [
  h("div.verdict", h("strong", { title: "Score" }, figure(score)), badge(decision)),
  scoreBar(score, threshold),
  h(
    "small",
    energy !== null && `Energy ${figure(energy)} per pixel; lower is more alike. `,
    thresholdNote(threshold),
  ),
];

/** A bar from 0 to 1, with a tick at the threshold. */
export function scoreBar(score, threshold) {
  const bar = h("span.score", { "aria-hidden": "true" }, h("i"), threshold !== null && h("b"));
  bar.classList.toggle("match", threshold !== null && score >= threshold);
  bar.style.setProperty("--score", score);
  bar.style.setProperty("--threshold", threshold ?? 0);
  return bar;
}

// Showing the service's decisions and scores. The console never derives a decision from a score.

import { h } from "./dom.js";

const WORDS = { match: "Match", no_match: "No match", uncalibrated: "Uncalibrated", not_live: "A picture" };

export const badge = (decision) => h(`span.badge.${decision}`, WORDS[decision]);

const NEAR = 0.05;

/** A word of advice if the service refused a match only for a slightly low score. */
export const nearMiss = ({ decision, reason, score, threshold }) =>
  decision === "no_match" &&
  !reason &&
  score >= threshold - NEAR &&
  h("small.near", "A near miss. Try a sharper photo, taken from the front.");

export const figure = (value) => value.toFixed(3);

export const thresholdNote = (threshold) =>
  threshold === null
    ? "These options have no measured threshold. Set Threshold under Options to get a verdict."
    : `A match needs a score of ${figure(threshold)}.`;

/** A score with its decision, and how it stands to the threshold. */
export function verdictView(verdict) {
  const { decision, reason, score, energy, threshold } = verdict;
  return [
    h("div.verdict", h("strong", { title: "Score" }, figure(score)), badge(decision)),
    scoreBar(verdict),
    h(
      "small",
      energy !== null && `Energy ${figure(energy)} per pixel; lower is more alike. `,
      reason?.detail ?? thresholdNote(threshold),
    ),
  ];
}

/** A bar from 0 to 1, with a tick at the threshold. */
export function scoreBar({ decision, score, threshold }) {
  const bar = h(`span.score.${decision}`, { "aria-hidden": "true" }, h("i"), threshold !== null && h("b"));
  bar.style.setProperty("--score", score);
  bar.style.setProperty("--threshold", threshold ?? 0);
  return bar;
}

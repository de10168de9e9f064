// The people that a held import would enroll, shown for the user's approval.

import { get } from "./api.js";
import { button, count, h, paged } from "./dom.js";
import { jobPath } from "./jobs.js";

const PEOPLE = 100; // shown at a time

function line({ identity, files, new: isNew, notice }) {
  return h(
    "div.line",
    { tabindex: -1 },
    h("span", h("bdi.name", identity), h("small", count(files, "photo"), notice && `. ${notice}`)),
    h(isNew ? "span.badge.match" : "span.badge", isNew ? "New" : "Already enrolled"),
  );
}

/** The plan of a held job, with a button that calls `approve`. Null if it names nobody. */
export async function planView(job, approve, signal) {
  let plan;
  async function page(offset = 0) {
    plan = (await get(jobPath(job), { offset, limit: PEOPLE }, signal)).result;
    return { tiles: plan.identities.map(line), next: offset + PEOPLE < plan.total && offset + PEOPLE };
  }
  const list = await paged(page, signal, "lines");
  if (!list) return null;
  return h(
    "div.stack.plan",
    h(
      "p",
      { role: "status" },
      "Nobody is enrolled until you have checked these names.",
      plan.refused > 0 && ` ${count(plan.refused, "file")} cannot be used.`,
    ),
    h("div.stack.scrolling", { tabindex: 0, role: "group", "aria-label": "People to enroll" }, list),
    h("div.row.end", button(`Enroll ${count(plan.total, "person", "people")}`, approve, "primary")),
  );
}

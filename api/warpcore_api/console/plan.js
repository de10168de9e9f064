// The people that a held import would enroll, shown for the user's approval.

import { get } from "./api.js";
import { button, count, field, h, nameLabel, select } from "./dom.js";
import { jobPath } from "./jobs.js";
import { paged } from "./lists.js";

const PEOPLE = 100; // shown at a time
const LAYOUTS = [
  ["", "Let the faces decide"],
  ["folders", "Each folder is a person"],
  ["files", "Each file is a person"],
];

function line({ identity, files, new: isNew, notice }) {
  return h(
    "div.line",
    { tabindex: -1 },
    h("span", nameLabel(identity), h("small", count(files, "photo"), notice && `. ${notice}`)),
    h(isNew ? "span.badge.match" : "span.badge", isNew ? "New" : "Already enrolled"),
  );
}

const doubt = ({ folder, files }) =>
  h(
    "p.caution",
    { role: "note" },
    `It is not clear whether the ${count(files, "photo")} in `,
    h("bdi", folder),
    " show one person. They are left out unless you choose a layout.",
  );

/**
 * The plan of a held job, or null if there is nothing to ask. The user's approval calls `answer()`. If `layout` is
 * given, the choice of another calls `answer(other)`.
 */
export async function planView(job, layout, answer) {
  let plan;
  async function page(offset = 0) {
    plan = (await get(jobPath(job), { offset, limit: PEOPLE })).result;
    return { tiles: plan.identities.map(line), next: offset + PEOPLE < plan.total && offset + PEOPLE };
  }
  const list = await paged(page, undefined, "lines");
  const { total, refused, unclear = [] } = plan;
  if (!list && !unclear.length) return null;
  const layouts = select(LAYOUTS, layout, { onchange: () => answer(layouts.value) });
  return h(
    "div.stack.plan",
    h(
      "p",
      { role: "status" },
      `Nobody is enrolled in ${job.gallery} until you have checked these names.`,
      refused > 0 && ` ${count(refused, "file")} cannot be used.`,
    ),
    unclear.map(doubt),
    list && h("div.stack.scrolling", { tabindex: 0, role: "group", "aria-label": "People to enroll" }, list),
    h(
      "div.row.apart",
      layout === undefined
        ? h("small", "If they are wrong, cancel and send the photos again.")
        : field("Layout", layouts),
      list && button(`Enroll ${count(total, "person", "people")}`, () => answer(), "primary"),
    ),
  );
}

// The audit trail, to filter and to download. It stores only ids; the service looks up the names as they are now.

import { get } from "./api.js";
import { Outlet, afterTyping, busy, button, count, empty, field, h, joined, select } from "./dom.js";
import { downloadTable } from "./files.js";
import { Listing } from "./lists.js";
import { may } from "./rights.js";
import { label } from "./wording.js";

const [EVENTS, DOWNLOAD_PAGE, NAMES] = [50, 1000, 5]; // at a time
const PICTURES = "show_image,show_visitor";
const KINDS = {
  "All but pictures": { without: PICTURES },
  Enrollments: { action: "enroll,import,start_job,add_identity,enroll_visitor" },
  Edits: { action: "edit_identity,edit_face,dismiss_finding,create_gallery,rebuild" },
  Deletions: {
    action: "delete_face,delete_identity,delete_gallery,delete_visits,dismiss_visitor",
  },
  Searches: { action: "identify,verify,search,group,detect,explain,review,watch" },
  Exports: { action: "export" },
  Keys: { action: "create_key,revoke_key" },
  "Pictures viewed": { action: PICTURES },
  Everything: {},
};
const OUTCOMES = { ok: "Done", unauthorized: "No valid key", forbidden: "Not allowed", failed: "Failed" };
const COLUMNS = [
  "time",
  "key",
  "action",
  "gallery",
  "identities",
  "face_ids",
  "subject_name",
  "outcome",
  "count",
];

/** Whom or what an event was about. */
function subjects({ face_ids, identities, subject_name }) {
  if (subject_name) return h("bdi", subject_name);
  const faces = count(face_ids.length, "face");
  if (!identities?.length) return face_ids.length > 0 && (may("read") ? `${faces}, since erased` : faces);
  const names = identities.slice(0, NAMES).map((name) => h("bdi", name));
  const more = identities.length - names.length;
  return [
    joined(names, ", "),
    more > 0 && ` and ${count(more, "other")}`,
    face_ids.length > identities.length && ` (${faces})`,
  ];
}

function line(event) {
  const { time, key, action, gallery, outcome, count: times } = event;
  const when = new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  const details = [
    when,
    ["by ", h("bdi", key ?? "an unknown key")],
    gallery && `in ${gallery}`,
    times > 1 && `${times} times`,
  ];
  return h(
    "div.line",
    { tabindex: -1 },
    h(
      "span",
      h("p", joined([h("strong", label(action)), subjects(event)], ": ")),
      h("small", joined(details, " · ")),
    ),
    h(outcome === "ok" ? "span.badge" : "span.badge.uncalibrated", OUTCOMES[outcome]),
  );
}

/** The start of the day that lies `later` days after a date input's, in the user's time zone. */
function midnight({ value }, later) {
  if (!value) return null;
  const time = new Date(`${value}T00:00`);
  time.setDate(time.getDate() + later);
  return time.toISOString();
}

/** Returns `{content, reload}`. `galleries` has the ids to choose from, if they are known. */
export function auditTrail(galleries, signal) {
  const kind = select(Object.keys(KINDS));
  const outcome = select([["", "Any"], ...Object.entries(OUTCOMES)]);
  const gallery = select([["", "All"], ...(galleries ?? [])]);
  const key = h("input", { type: "search", placeholder: "Part of its name" });
  const [from, to] = [0, 1].map(() => h("input", { type: "date", max: "9998-12-31" }));

  function events(after, limit, task) {
    const chosen = {
      outcome: outcome.value || null,
      gallery: gallery.value || null,
      key: key.value.trim() || null,
    };
    const query = { ...KINDS[kind.value], ...chosen, since: midnight(from, 0), until: midnight(to, 1) };
    return get("v1/audit", { ...query, names: true, newest_first: true, after, limit }, task);
  }

  async function page(after, task) {
    const found = await events(after, EVENTS, task);
    return { tiles: found.events.map(line), next: found.next };
  }

  async function save(task) {
    const rows = [COLUMNS];
    const cell = (value) => (Array.isArray(value) ? value.join("; ") : value);
    for (let after; after !== null;) {
      const found = await events(after, DOWNLOAD_PAGE, task);
      rows.push(...found.events.map((event) => COLUMNS.map((name) => cell(event[name]))));
      after = found.next;
    }
    downloadTable(rows, "audit-trail.csv");
  }

  const list = new Listing(signal, page, () => empty("No such events"), "lines");
  const status = new Outlet(signal);
  list.load();
  const content = [
    h(
      "header",
      h("h2", "Audit trail"),
      button("Download", () => status.load(busy("Fetching…"), save)),
    ),
    h(
      "div.filters",
      { oninput: afterTyping(list.load) },
      field("Events", kind),
      field("Outcome", outcome),
      galleries && field("Gallery", gallery),
      field("By key", key),
      field("From", from),
      field("To", to),
    ),
    status.element,
    list.element,
  ];
  return { content, reload: () => list.reload() };
}

// The view of the service's keys and its audit trail.

import { get, send } from "./api.js";
import { confirmDeletion, modal } from "./dialogs.js";
import { Outlet, busy, button, count, day, empty, field, form, h, heading, paged, replace } from "./dom.js";
import { rights } from "./rights.js";

const SCOPES = {
  identify: "search and compare photos",
  enroll: "add, rename and merge people",
  read: "list people, see their faces and export",
  delete: "erase people and galleries",
  admin: "manage keys and read the audit trail",
};
const EVENTS = 50;

export async function accessView(_, signal) {
  const [keys, trail] = [new Outlet(signal), new Outlet(signal)];

  function keyRow({ id, name, scopes, galleries, expires }) {
    async function revoke() {
      const consequence = [h("bdi", name), " will stop working at once."];
      if (await confirmDeletion("Delete this key?", consequence, () => send("DELETE", `v1/keys/${id}`)))
        refresh();
    }
    const reach = [
      scopes.join(", "),
      galleries?.join(", ") ?? "all galleries",
      expires && `until ${day(expires)}`,
    ];
    const about = h("span", h("bdi.name", name), h("small", reach.filter(Boolean).join(" · ")));
    return h("div.line", about, button("Revoke", revoke, "danger"));
  }

  async function events(after) {
    const page = await get("v1/audit", { newest_first: true, after, limit: EVENTS }, signal);
    return { tiles: page.events.map(eventRow), next: page.next };
  }

  function refresh() {
    keys.load(busy("Loading…"), async (task) => {
      const rows = (await get("v1/keys", {}, task)).keys.map(keyRow);
      return rows.length
        ? h("div", rows)
        : empty("No named keys yet", "Give each device or program its own.");
    });
    trail.load(
      busy("Loading…"),
      async (task) => (await paged(events, task, "lines")) ?? empty("Nothing has happened yet"),
    );
  }

  refresh();
  const open = rights.name === "(local)";
  return [
    heading(
      "Access",
      open
        ? "Anyone on this computer may do everything. Set WARPCORE_API_KEY to make keys compulsory."
        : "Who may do what, and what they did.",
      button("New key", () => newKey().then(refresh), "primary"),
    ),
    h("section.card.stack", { "aria-label": "Keys" }, h("h2", "Keys"), keys.element),
    h("section.card.stack", { "aria-label": "Audit trail" }, h("h2", "Audit trail"), trail.element),
  ];
}

function eventRow({ time, key, action, gallery, face_ids, outcome, count: times }) {
  const details = [
    new Date(time).toLocaleString("en"),
    h("bdi", key ?? "unknown key"),
    gallery,
    face_ids.length > 0 && count(face_ids.length, "face"),
    times > 1 && `${times} times`,
  ];
  const separated = details.filter(Boolean).map((detail, n) => [n > 0 && " · ", detail]);
  return h(
    "div.line",
    { tabindex: -1 },
    h("span", h("span.name", action.replaceAll("_", " ")), h("small", separated)),
    h(outcome === "ok" ? "span.badge" : "span.badge.uncalibrated", outcome),
  );
}

const newKey = () =>
  modal("New key", (close, signal, hold) => {
    const name = h("input", { required: true, autofocus: true, placeholder: "such as front door" });
    const galleries = h("input", { placeholder: "All", value: rights.galleries?.join(", ") });
    const expires = h("input", { type: "datetime-local" });
    const boxes = Object.keys(SCOPES).map((value) => h("input", { type: "checkbox", value }));
    const status = new Outlet(signal);
    const create = () =>
      status.load(busy("Creating…"), async () => {
        const scopes = boxes.filter(({ checked }) => checked).map(({ value }) => value);
        if (!scopes.length) throw new Error("Choose at least one thing that the key may do.");
        const fields = {
          name: name.value,
          scopes,
          galleries: galleries.value.match(/[^\s,]+/g)?.join(),
          expires: expires.value && new Date(expires.value).toISOString(),
        };
        const { key } = await (await hold(send("POST", "v1/keys", fields))).json();
        const secret = h("input", { readonly: true, value: key });
        replace(body, field("Copy the key now. It is never shown again.", secret));
        secret.select();
      });
    const body = form(
      "stack",
      create,
      field("Name", name),
      boxes.map((box) => h("label.tick", box, h("span", h("b", box.value), `: ${SCOPES[box.value]}`))),
      field("Galleries", galleries),
      field("Expires", expires),
      status.element,
      h("div.row.end", h("button.primary", "Create")),
    );
    return body;
  });

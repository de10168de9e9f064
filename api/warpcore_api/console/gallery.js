// The view of one gallery: its people, and adding, exporting and deleting them.

import { galleryPath, get, send, startJob } from "./api.js";
import { changes } from "./batch.js";
import { confirmDeletion } from "./dialogs.js";
import { Outlet, busy, button, count, empty, field, form, h, heading, nameLabel } from "./dom.js";
import { enrollPanel } from "./enroll.js";
import { downloadReply } from "./files.js";
import { size } from "./galleries.js";
import { followOnBar } from "./jobs.js";
import { Listing } from "./lists.js";
import { PAGE, showPerson } from "./person.js";
import { review } from "./review.js";
import { may } from "./rights.js";
import { thumbnail } from "./thumbnails.js";

export async function galleryView(id, signal) {
  const path = galleryPath(id);
  const gallery = await get(path, {}, signal);
  const status = new Outlet(signal);
  const counts = h("span", size(gallery));
  const query = h("input", {
    type: "search",
    placeholder: "Part of a name",
    oninput: () => query.value || people.load(),
  });

  function tile(person) {
    const { identity, faces, face_id } = person;
    const content = [
      face_id ? thumbnail(id, face_id, signal) : h("span.thumbnail", h("small", "No photo")),
      nameLabel(identity),
      h("small", count(faces, "face")),
    ];
    return button(content, () => showPerson(id, person).then(() => people.reload(identity)), "tile", {
      title: identity,
    });
  }

  async function matching(after, task) {
    const page = { q: query.value.trim() || null, order: "name", after, limit: PAGE };
    const { identities, next } = await get(`${path}/identities`, page, task);
    if (!after) counts.textContent = size(await get(path, {}, task));
    return { tiles: identities.map(tile), next };
  }

  const people = new Listing(signal, matching, () =>
    query.value.trim()
      ? empty("Nobody has that name", "Try a shorter part of it.")
      : empty("Nobody is enrolled yet", "People appear here as you add their photos."),
  );

  async function erase() {
    const consequence = `The gallery ${id} and all its faces will be erased.`;
    if (await confirmDeletion("Delete this gallery?", consequence, () => send("DELETE", path)))
      location.hash = "#/galleries";
  }

  function upgrade() {
    const progress = h("progress", { "aria-label": "Faces done" });
    status.load(busy("Describing every face anew…", progress), async () => {
      const reply = await startJob(`${path}/rebuild`, { recogniser: "sface", detector: "yunet", wait: 0 });
      if (reply.state) await followOnBar(reply, progress); // it goes on when the user leaves
      if (!signal.aborted) dispatchEvent(new HashChangeEvent("hashchange"));
    });
  }

  people.load();
  changes.addEventListener(id, () => people.reload(), { signal });
  return [
    heading(
      id,
      [counts, ` · ${gallery.recogniser} recogniser · ${gallery.detector} detector`],
      may("identify") && h("a.button.primary", { href: `#/identify/${id}` }, "Identify a photo"),
      button("Review", () => review(id)),
      button("Export", () => status.load(busy("Exporting…"), (task) => exportParts(id, task))),
      may("delete") && button("Delete gallery", erase, "danger"),
    ),
    gallery.notice &&
      h(
        "div.line.notice",
        h(
          "p",
          { role: "note" },
          gallery.notice.split("`").map((text, n) => (n % 2 ? h("code", text) : text)),
        ),
        may("admin") && button("Upgrade", upgrade),
      ),
    status.element,
    may("enroll") && enrollPanel(gallery),
    h(
      "section.card.stack",
      h(
        "div.heading",
        h("h2", "People"),
        form("inline", people.load, field("Find a person", query), h("button", "Find")),
      ),
      people.element,
    ),
  ];
}

async function exportParts(id, signal) {
  let path = `${galleryPath(id)}/export`;
  while (path) {
    const response = await send("GET", path, {}, signal);
    await downloadReply(response);
    path = response.headers.get("link")?.match(/<(.+)>/)[1];
  }
}

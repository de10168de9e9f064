// The view of one gallery: its people, and adding, exporting and deleting them.

import { galleryPath, get, send } from "./api.js";
import { changes } from "./batch.js";
import { confirmDeletion } from "./dialogs.js";
import { Outlet, busy, button, count, empty, field, form, h, heading, paged } from "./dom.js";
import { enrollPanel } from "./enroll.js";
import { download } from "./files.js";
import { size } from "./galleries.js";
import { PAGE, showPerson } from "./person.js";
import { thumbnail } from "./photos.js";
import { review } from "./review.js";
import { may } from "./rights.js";

export async function galleryView(id, signal) {
  const path = galleryPath(id);
  const gallery = await get(path, {}, signal);
  const [people, status] = [new Outlet(signal), new Outlet(signal)];
  const counts = h("span", size(gallery));
  const query = h("input", {
    type: "search",
    placeholder: "Part of a name",
    oninput: () => query.value || refresh(),
  });

  function tile({ identity, faces, face_id, metadata }) {
    async function open() {
      if (!(await showPerson(id, identity, metadata))) return;
      await refresh();
      if (document.activeElement !== people.element) return;
      [...people.element.querySelectorAll(".tile")].find(({ title }) => title === identity)?.focus();
    }
    const content = [
      face_id ? thumbnail(id, face_id, signal) : h("span.thumbnail", h("small", "No photo")),
      h("bdi.name", identity),
      h("small", count(faces, "face")),
    ];
    return button(content, open, "tile", { title: identity });
  }

  async function matching(after) {
    const page = { q: query.value.trim() || null, order: "name", after, limit: PAGE };
    const { identities, next } = await get(`${path}/identities`, page, signal);
    return { tiles: identities.map(tile), next };
  }

  const refresh = () =>
    people.load(busy("Loading…"), async (task) => {
      counts.textContent = size(await get(path, {}, task));
      return (
        (await paged(matching, task)) ??
        (query.value.trim()
          ? empty("Nobody has that name", "Try a shorter part of it.")
          : empty("Nobody is enrolled yet", "People appear here as you add their photos."))
      );
    });

  async function erase() {
    const consequence = `The gallery ${id} and all its faces will be erased.`;
    if (await confirmDeletion("Delete this gallery?", consequence, () => send("DELETE", path)))
      location.hash = "#/galleries";
  }

  const upgrade = () =>
    status.load(busy("Describing every face anew…"), async () => {
      await send("POST", `${path}/rebuild`, { recogniser: "sface", detector: "yunet" });
      if (!signal.aborted) dispatchEvent(new HashChangeEvent("hashchange"));
    });

  refresh();
  changes.addEventListener(id, refresh, { signal });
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
        form("inline", refresh, field("Find a person", query), h("button", "Find")),
      ),
      people.element,
    ),
  ];
}

async function exportParts(id, signal) {
  let path = `${galleryPath(id)}/export`;
  while (path) {
    const response = await send("GET", path, {}, signal);
    const [, name] = response.headers.get("content-disposition").match(/filename="(.+)"/);
    download(await response.blob(), name);
    path = response.headers.get("link")?.match(/<(.+)>/)[1];
  }
}

// The dialog with one identity's faces.

import { galleryPath, get, send } from "./api.js";
import { confirmDeletion, modal } from "./dialogs.js";
import { Outlet, busy, button, day, empty, h, paged } from "./dom.js";
import { thumbnail } from "./photos.js";

export const PAGE = 48;

/** Resolves, once the dialog closes, to whether anything was deleted. */
export async function showPerson(gallery, identity) {
  const path = `${galleryPath(gallery)}/faces`;
  let changed = false;
  await modal(
    identity,
    (close, signal) => {
      const outlet = new Outlet(signal);
      let remaining;

      async function erase(what, consequence, ...request) {
        const erased = await confirmDeletion(`Delete this ${what}?`, consequence, () =>
          send("DELETE", ...request),
        );
        changed ||= erased;
        return erased;
      }

      function tile({ face_id, created_at, metadata }) {
        async function eraseFace() {
          if (!(await erase("face", "Its pixels and metadata will be erased.", `${path}/${face_id}`))) return;
          if (--remaining) element.remove();
          else close();
        }
        const notes = Object.keys(metadata).length > 0 && h("code", JSON.stringify(metadata));
        const element = h(
          "div.tile",
          thumbnail(gallery, face_id, signal),
          h("small", day(created_at)),
          notes,
          button("Delete face", eraseFace, "danger"),
        );
        return element;
      }

      async function page(after) {
        const { faces, total, next } = await get(path, { identity, after, limit: PAGE }, signal);
        remaining = total;
        return { tiles: faces.map(tile), next };
      }

      async function erasePerson() {
        if (
          await erase("person", ["Every face of ", h("bdi", identity), " will be erased."], path, {
            identity,
          })
        )
          close();
      }

      outlet.load(
        busy("Loading…"),
        async () => (await paged(page, signal)) ?? empty("This person has no faces left"),
      );
      return [outlet.element, h("div.row.end", button("Delete person", erasePerson, "danger"))];
    },
    "medium",
  );
  return changed;
}

// The dialog with one identity's faces, and renaming, merging, moving and deleting them.

import { galleryPath, get, send } from "./api.js";
import { Batch } from "./batch.js";
import { confirmDeletion, modal } from "./dialogs.js";
import { Outlet, busy, button, count, day, empty, field, form, h, paged, problem, replace } from "./dom.js";
import { PHOTOS, chooser } from "./files.js";
import { nameInput } from "./names.js";
import { thumbnail } from "./photos.js";
import { may } from "./rights.js";

export const PAGE = 48;

/** Ask for a name and run `save`, which calls `done`, or else shows how to try `again` with further fields. */
function askForName(gallery, title, action, value, save) {
  return modal(title, (close, _, hold) => {
    const name = nameInput(gallery, { value, required: true, autofocus: true });
    const status = new Outlet();
    const run = (fields) =>
      status.load(busy("Saving…"), () => hold(save(name.input.value.trim(), () => close(true), run, fields)));
    name.input.addEventListener("input", () => status.show()); // an offer to merge was for the name before
    const submit = h("div.row.end", h("button.primary", action));
    return form("stack", run, field("New name", name.input), name.suggestions, status.element, submit);
  });
}

const rename = (gallery, identity) =>
  askForName(gallery, "Rename or merge", "Rename", identity, (name, done, again, fields) =>
    send("PATCH", `${galleryPath(gallery)}/identities`, { identity, name, ...fields }).then(done, (error) => {
      if (error.status !== 409) return problem(error);
      return [
        h("p", h("bdi", name), " is already enrolled. Merging makes the two one person, for good."),
        h(
          "div.row",
          button("Merge", () => again({ merge: true }), "danger"),
        ),
      ];
    }),
  );

/** Edit the metadata of the identity or face that `path` and `fields` name. */
const editDetails = (path, fields, metadata) =>
  modal("Details", (close, signal, hold) => {
    const text = h(
      "textarea",
      { rows: 8, autofocus: true, spellcheck: "false" },
      JSON.stringify(metadata, null, 2),
    );
    const status = new Outlet(signal);
    const save = () =>
      status.load(busy("Saving…"), async () => {
        await hold(send("PATCH", path, { ...fields, metadata: text.value.trim() || "{}" }));
        close(true);
      });
    const label = 'As JSON, such as {"desk": 4}';
    return form(
      "stack",
      save,
      field(label, text),
      status.element,
      h("div.row.end", h("button.primary", "Save")),
    );
  });

const move = (gallery, faceId) =>
  askForName(gallery, "Whose face is this?", "Move", null, (identity, done) =>
    send("PATCH", `${galleryPath(gallery)}/faces/${faceId}`, { identity }).then(done),
  );

const details = (metadata) =>
  Object.entries(metadata).map(([name, value]) =>
    h("p", h("bdi.muted", name), " ", h("bdi", typeof value === "string" ? value : JSON.stringify(value))),
  );

/** Resolves, once the dialog closes, to whether anything was changed. */
export async function showPerson(gallery, identity, metadata) {
  const path = `${galleryPath(gallery)}/faces`;
  let changed = false;
  await modal(
    identity,
    (close, signal) => {
      const outlet = new Outlet(signal);
      let remaining;

      /** A button's action: `after` runs if the dialog that `ask` opens has made its change. */
      const change = (ask, after) => async () => {
        if (!(await ask())) return;
        changed = true;
        after();
      };
      const erase = (what, consequence, ...request) =>
        confirmDeletion(`Delete this ${what}?`, consequence, () => send("DELETE", ...request));

      function tile({ face_id, created_at, metadata }) {
        const eraseFace = () =>
          erase("face", "Its pixels and metadata will be erased.", `${path}/${face_id}`);
        const element = h(
          "div.tile",
          thumbnail(gallery, face_id, signal),
          h("small", day(created_at)),
          h("small.details", details(metadata)),
          may("enroll") && [
            button(
              "Face details",
              change(() => editDetails(`${path}/${face_id}`, {}, metadata), show),
            ),
            button(
              "Move face",
              change(() => move(gallery, face_id), show),
            ),
          ],
          may("delete") &&
            button(
              "Delete face",
              change(eraseFace, () => (--remaining ? replace(element) : close())),
              "danger",
            ),
        );
        return element;
      }

      async function page(after) {
        const { faces, total, next } = await get(path, { identity, after, limit: PAGE }, signal);
        remaining = total;
        return { tiles: faces.map(tile), next };
      }

      const show = () =>
        outlet.load(
          busy("Loading…"),
          async () => (await paged(page, signal)) ?? empty("This person has no faces"),
        );
      const erasePerson = () =>
        erase("person", ["Every face of ", h("bdi", identity), " will be erased."], path, { identity });

      async function add(photos) {
        const batch = new Batch(gallery, count(photos.length, "photo"));
        outlet.element.after(batch.element);
        await batch.run(() => batch.enrollAll(photos, identity));
        show();
      }

      show();
      return [
        details(metadata),
        outlet.element,
        h(
          "div.row.end",
          may("enroll") && [
            chooser("Add photos", add, { multiple: true, accept: PHOTOS }),
            button(
              "Edit details",
              change(() => editDetails(`${galleryPath(gallery)}/identities`, { identity }, metadata), close),
            ),
            button(
              "Rename or merge",
              change(() => rename(gallery, identity), close),
            ),
          ],
          may("delete") && button("Delete person", change(erasePerson, close), "danger"),
        ),
      ];
    },
    "medium",
  );
  return changed;
}

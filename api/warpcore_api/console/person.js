// The dialog with one identity's faces, and renaming, merging, moving and deleting them.

import { galleryPath, getVerbatim, send } from "./api.js";
import { Batch } from "./batch.js";
import { detailsView, editDetails } from "./details.js";
import { confirmDeletion, modal } from "./dialogs.js";
import { Outlet, button, count, day, empty, h } from "./dom.js";
import { PHOTOS, chooser } from "./files.js";
import { Listing } from "./lists.js";
import { askForName } from "./names.js";
import { current, findPerson, merge } from "./people.js";
import { may } from "./rights.js";
import { thumbnail } from "./thumbnails.js";

export const PAGE = 48;

const rename = (gallery, person) =>
  askForName(
    gallery,
    { title: "Rename or merge", action: "Rename", value: person.identity },
    async (name) => {
      await current(gallery, person);
      return send("PATCH", `${galleryPath(gallery)}/identities`, { identity: person.identity, name }).catch(
        (error) => {
          if (error.code !== "identity_exists") throw error;
          return merge(gallery, person, { identity: name });
        },
      );
    },
  );

const move = (gallery, faceId) =>
  askForName(gallery, { title: "Whose face is this?", action: "Move" }, (identity) =>
    send("PATCH", `${galleryPath(gallery)}/faces/${faceId}`, { identity }),
  );

export const eraseFace = (gallery, faceId) =>
  confirmDeletion(
    "Delete this face?",
    `It will be erased from the gallery ${gallery}, with its details.`,
    () => send("DELETE", `${galleryPath(gallery)}/faces/${faceId}`),
    h("div.sample.single", thumbnail(gallery, faceId)),
  );

const erasePerson = (gallery, person) =>
  confirmDeletion(
    "Delete this person?",
    ["Every face of ", h("bdi", person.identity), " will be erased."],
    async () => {
      const { identity, faces } = await current(gallery, person);
      const { deleted } = await (await send("DELETE", `${galleryPath(gallery)}/faces`, { identity })).json();
      if (faces && !deleted)
        throw new Error("Nothing was erased. This person was renamed or deleted just now.");
    },
  );

/** Show a person of the gallery's list. Resolves when the dialog closes. */
export function showPerson(gallery, person) {
  const [path, { identity }] = [galleryPath(gallery), person];

  function build(close, signal) {
    const [about, status] = [new Outlet(signal), new Outlet(signal)];

    /** A button that runs `after` if the dialog that `ask` opens has made its change. */
    const action = (label, ask, after, kind) => button(label, async () => (await ask()) && after(), kind);

    const showDetails = () =>
      about.load(null, async () => {
        person = await current(gallery, person);
        const lines = detailsView(person.metadata);
        return lines.length > 0 && h("div", lines);
      });

    async function refresh() {
      person = await findPerson(gallery, identity).catch(() => person); // the list of faces shows an outage
      if (!person) return close();
      showDetails();
      faces.reload();
    }

    function tile({ face_id, created_at, metadata }) {
      const face = `${path}/faces/${face_id}`;
      return h(
        "div.tile",
        thumbnail(gallery, face_id, signal),
        h("small", day(created_at)),
        h("small.details", detailsView(metadata)),
        may("enroll") && [
          action("Face details", () => editDetails(() => getVerbatim(face), face), refresh),
          action("Move face", () => move(gallery, face_id), refresh),
        ],
        may("delete") && action("Delete face", () => eraseFace(gallery, face_id), refresh, "danger"),
      );
    }

    async function page(after, task) {
      const { faces, next } = await getVerbatim(`${path}/faces`, { identity, after, limit: PAGE }, task);
      return { tiles: faces.map(tile), next };
    }

    const add = (photos) =>
      status.load(null, async () => {
        await current(gallery, person); // or the old name would come back as a new person
        const batch = new Batch(gallery, count(photos.length, "photo"));
        status.element.after(batch.element);
        batch.run(() => batch.enrollAll(photos, identity)).then(refresh);
      });

    const faces = new Listing(signal, page, () => empty("No faces under this name"));
    const edit = () => editDetails(() => current(gallery, person), `${path}/identities`, { identity });
    showDetails();
    faces.load();
    return [
      about.element,
      faces.element,
      status.element,
      h(
        "div.row.end",
        may("enroll") && [
          chooser("Add photos", add, { multiple: true, accept: PHOTOS }),
          action("Edit details", edit, refresh),
          action("Rename or merge", () => rename(gallery, person), close),
        ],
        may("delete") && action("Delete person", () => erasePerson(gallery, person), close, "danger"),
      ),
    ];
  }
  return modal(identity, build, "medium");
}

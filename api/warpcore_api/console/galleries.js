// The view that lists galleries and creates one.

import { galleryPath, get, send } from "./api.js";
import { Outlet, busy, count, day, empty, field, form, h, heading } from "./dom.js";
import { may } from "./rights.js";
import { thumbnail } from "./thumbnails.js";
import { GALLERY_NAME } from "./wording.js";

const PREVIEWS = 5;

export const size = ({ identities, faces }) =>
  `${count(identities, "person", "people")} · ${count(faces, "face")}`;

/** A form that creates a gallery, and then calls `created` with its id. */
export function galleryCreator(created, signal) {
  const status = new Outlet(signal);
  const name = h("input", {
    required: true,
    // The id becomes part of a URL, where a slash or dots would name another resource.
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}",
    title: `A name has ${GALLERY_NAME}.`,
    placeholder: "such as staff",
    autocapitalize: "none",
  });
  const create = () =>
    status.load(busy("Creating…"), async () => {
      const id = name.value;
      await send("PUT", galleryPath(id));
      created(id);
    });
  return h(
    "div.stack",
    form("inline", create, field("New gallery", name), h("button.primary", "Create")),
    status.element,
  );
}

export async function galleriesView(signal) {
  const { galleries } = await get("v1/galleries", {}, signal);
  const creator = galleryCreator((id) => (location.hash = `#/galleries/${id}`), signal);
  return [
    heading(
      "Galleries",
      "A gallery holds the people that a search can find.",
      may("enroll", "admin") && creator,
    ),
    galleries.length
      ? h(
          "div.galleries",
          galleries.map((gallery) => card(gallery, signal)),
        )
      : h("div.card", empty("No galleries yet", "Create one above, then drop in photos or a zip.")),
  ];
}

function card(gallery, signal) {
  const places = Array.from({ length: PREVIEWS }, () => h("span.thumbnail"));
  if (gallery.faces) {
    get(`${galleryPath(gallery.id)}/identities`, { limit: PREVIEWS }, signal).then(
      ({ identities }) =>
        identities
          .filter(({ face_id }) => face_id)
          .forEach(({ face_id }, n) => places[n].replaceWith(thumbnail(gallery.id, face_id, signal))),
      () => {}, // the previews are decoration, and opening the gallery shows any problem
    );
  }
  return h(
    "a.card.gallery",
    { href: `#/galleries/${gallery.id}` },
    h("div.previews", places),
    h("h2", gallery.id),
    h("p", size(gallery)),
    h("small", `Created ${day(gallery.created_at)}`),
  );
}

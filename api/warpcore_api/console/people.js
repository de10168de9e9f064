// Looking a person up as they are now, and asking before faces are joined under one name.

import { galleryPath, get, getVerbatim, send } from "./api.js";
import { confirmChange } from "./dialogs.js";
import { count, h, nameLabel } from "./dom.js";
import { thumbnail } from "./thumbnails.js";

export const SAMPLE = 4; // of a person's faces

const facesOf = (gallery, identity) => get(`${galleryPath(gallery)}/faces`, { identity, limit: SAMPLE });

/** The person of that name, if the gallery has one. */
export async function findPerson(gallery, name) {
  // A face gives the service's own spelling of a typed name.
  const spelling = (await facesOf(gallery, name)).faces[0]?.identity ?? name;
  for (let after; after !== null;) {
    const page = await getVerbatim(`${galleryPath(gallery)}/identities`, { q: spelling, after, limit: 1000 });
    const person = page.identities.find(({ identity }) => identity === spelling);
    if (person) return person;
    after = page.next;
  }
}

/** A person who was listed earlier, as they are now. It fails if their name no longer stands for them. */
export async function current(gallery, { identity, face_id }) {
  const gone = (error) => (error.status === 404 ? null : Promise.reject(error));
  const face = face_id && (await get(`${galleryPath(gallery)}/faces/${face_id}`).catch(gone));
  if (face && face.identity !== identity)
    throw new Error(
      `This person has been renamed meanwhile, or their photo moved. Look for them as ${face.identity}.`,
    );
  const person = await findPerson(gallery, identity);
  if (!person)
    throw new Error("Nobody has this name any more. The person has been renamed or deleted meanwhile.");
  return person;
}

/** Some pictures under a title, as one side of a question. */
export const side = (title, note, pictures) =>
  h("div.side", h("div", title, h("small", note)), h("div.sample", pictures));

/** An enrolled person's name and some faces, beginning with the face `first` if it is given. */
export async function personSide(gallery, identity, first) {
  const { faces, total } = await facesOf(gallery, identity);
  const ids = [...new Set([first, ...faces.map(({ face_id }) => face_id)])].filter(Boolean).slice(0, SAMPLE);
  return side(
    nameLabel(identity),
    count(total, "face"),
    ids.map((id) => thumbnail(gallery, id)),
  );
}

/** Put two sides, which may be promises, above a sentence. */
export const sideBySide = async (sides, ...sentence) => [
  h("div.sides", await Promise.all(sides)),
  h("p", sentence),
];

/** Show both people, and merge the first into the second if the user agrees. Each is `{identity, face_id}`. */
export function merge(gallery, from, into) {
  const question = sideBySide(
    [from, into].map(({ identity, face_id }) => personSide(gallery, identity, face_id)),
    "They become one person, named ",
    h("bdi", into.identity),
    `, in the gallery ${gallery}. This cannot be undone.`,
  );
  return confirmChange("Merge these two people?", question, "Merge", async () => {
    await Promise.all([from, into].map((person) => current(gallery, person)));
    await send("PATCH", `${galleryPath(gallery)}/identities`, {
      identity: from.identity,
      name: into.identity,
      merge: true,
    });
  });
}

/** Ask whether `pictures` show the enrolled `person`, and run `add` if they do. */
export function addTo(gallery, person, pictures, add) {
  const question = sideBySide(
    [pictures, personSide(gallery, person.identity, person.face_id)],
    `The gallery ${gallery} already has `,
    h("bdi", person.identity),
    ". If this is someone else, cancel and give another name.",
  );
  return confirmChange("Is this the same person?", question, "Add to this person", add, "primary");
}

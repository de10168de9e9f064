// The unknown visitors whose pictures the service keeps, to enroll or dismiss.

import { galleryPath, get, send } from "./api.js";
import { confirmChange, confirmDeletion } from "./dialogs.js";
import { button, clock, count, day, empty, h, joined } from "./dom.js";
import { Listing } from "./lists.js";
import { askForName } from "./names.js";
import { addTo, findPerson, personSide, side, sideBySide } from "./people.js";
import { may } from "./rights.js";
import { storedPicture } from "./thumbnails.js";

const VISITORS = 24; // shown at a time

function tile(gallery, { id, last_seen, visits, cameras, resembles: [member] }, changed) {
  const path = `${galleryPath(gallery)}/unknown-visitors/${id}`;
  const picture = () => storedPicture(`${path}/image`);
  const alone = () => h("div.sample.single", picture());
  const own = () => side(h("span.name", "This visitor"), count(visits, "visit"), picture());
  const enrollAs = (identity, confirm) => () => send("POST", `${path}/enroll`, { identity, confirm });

  /** The user sees the other face before a visitor joins a person, or becomes a new one despite a resemblance. */
  async function enrollNamed(identity) {
    const person = await findPerson(gallery, identity);
    if (person) return addTo(gallery, person, own(), enrollAs(identity, true));
    if (!member) return enrollAs(identity, false)();
    const question = sideBySide(
      [own(), personSide(gallery, member.identity, member.face_id)],
      "This may be a poor view of ",
      h("bdi", member.identity),
      ", who would then have two names.",
    );
    return confirmChange(
      "Is this someone else?",
      question,
      "Enroll as a new person",
      enrollAs(identity, true),
      "primary",
    );
  }

  const enroll = () =>
    askForName(
      gallery,
      { title: `Enroll in ${gallery}`, action: "Enroll", label: "Name", picture: alone() },
      enrollNamed,
    );
  const add = () => addTo(gallery, member, own(), enrollAs(member.identity, true));
  const dismiss = () =>
    confirmDeletion(
      "Dismiss this visitor?",
      "The picture will be erased. The visits stay, without a name.",
      () => send("DELETE", path),
      alone(),
    );
  const action = (label, ask, kind) => button(h("span", label), async () => (await ask()) && changed(), kind);
  return h(
    "div.tile",
    picture(),
    h("small", `${day(last_seen)}, ${clock(last_seen)}`),
    h("small.details", joined([count(visits, "visit"), ...cameras.map((name) => h("bdi", name))], " · ")),
    may("enroll")
      ? [member && action(["Add to ", h("bdi", member.identity)], add), action("Enroll", enroll)]
      : member && h("small", "Resembles ", h("bdi", member.identity)),
    may("delete") && action("Dismiss", dismiss, "danger"),
  );
}

/** `gallery()` gives the id of the gallery. `changed` is called when a visitor has been enrolled or dismissed. */
export function visitorList(gallery, changed, signal) {
  async function page(after, task) {
    const id = gallery();
    const { visitors, next } = await get(
      `${galleryPath(id)}/unknown-visitors`,
      { after, limit: VISITORS },
      task,
    );
    return { tiles: visitors.map((visitor) => tile(id, visitor, changed)), next };
  }
  const hint = [
    "Their pictures are kept only if the operator sets ",
    h("code", "WARPCORE_UNKNOWN_VISITOR_DAYS"),
    ".",
  ];
  return new Listing(signal, page, () => empty("No unknown visitors", hint));
}

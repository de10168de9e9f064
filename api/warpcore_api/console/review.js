// The dialog with what looks wrong in a gallery, and the remedies for each finding.

import { galleryPath, get, send, startJob } from "./api.js";
import { changes } from "./batch.js";
import { confirmChange, modal } from "./dialogs.js";
import { Outlet, busy, button, empty, h, nameLabel } from "./dom.js";
import { followOnBar, jobPath } from "./jobs.js";
import { merge, personSide, side, sideBySide } from "./people.js";
import { eraseFace } from "./person.js";
import { may } from "./rights.js";
import { figure } from "./scores.js";
import { thumbnail } from "./thumbnails.js";

const FINDINGS = 50; // of each kind

// Below, a face is `{identity, face_id}`. Each remedy asks first, since the next finding takes a settled one's place.

const faceSide = (gallery, { identity, face_id }) =>
  side(nameLabel(identity), "This photo", thumbnail(gallery, face_id));

function move(gallery, face, other) {
  const question = sideBySide(
    [faceSide(gallery, face), personSide(gallery, other.identity, other.face_id)],
    "The photo will be filed under ",
    h("bdi", other.identity),
    ".",
  );
  const change = () =>
    send("PATCH", `${galleryPath(gallery)}/faces/${face.face_id}`, { identity: other.identity });
  return confirmChange("Move this photo?", question, "Move", change, "primary");
}

function dismiss(gallery, faces) {
  const question = sideBySide(
    faces.map((face) => faceSide(gallery, face)),
    "Both stay as they are, and no review brings this up again.",
  );
  const change = () =>
    send("POST", `${galleryPath(gallery)}/review/dismissals`, {
      face_ids: faces.map(({ face_id }) => face_id),
    });
  return confirmChange("Are these different people?", question, "They are different", change, "primary");
}

export function review(gallery) {
  function build(_, signal) {
    const outlet = new Outlet(signal);
    let job;

    const remedy = (label, ask, kind) =>
      button(
        h("span", label),
        async () => {
          if (!(await ask())) return;
          changes.dispatchEvent(new Event(gallery));
          outlet.load(null, findings);
        },
        kind,
      );

    function finding(title, score, faces, remedies) {
      const tile = ({ identity, face_id }) =>
        h(
          "div.tile",
          thumbnail(gallery, face_id, signal),
          nameLabel(identity),
          may("delete") && remedy("Remove this photo", () => eraseFace(gallery, face_id), "danger"),
        );
      return h(
        "section.stack.finding",
        h("p", h("strong", title), ` Score ${figure(score)}.`),
        h("div.tiles", faces.map(tile)),
        may("enroll") &&
          h(
            "div.row",
            remedies,
            remedy("Not the same person", () => dismiss(gallery, faces)),
          ),
      );
    }

    function duplicate({ identities, face_ids, score }) {
      const faces = identities.map((identity, n) => ({ identity, face_id: face_ids[n] }));
      const merges = [faces, faces.toReversed()].map(([into, from]) =>
        remedy(["Merge into ", h("bdi", into.identity)], () => merge(gallery, from, into)),
      );
      return finding("These two seem one person.", score, faces, merges);
    }

    function mislabelled(face) {
      const other = face.resembles;
      const moving = remedy(["Move to ", h("bdi", other.identity)], () => move(gallery, face, other));
      return finding("The first face seems filed under the wrong name.", other.score, [face, other], moving);
    }

    // The service leaves out what has been settled.
    async function findings(task) {
      const { result } = await get(jobPath(job), {}, task);
      const cards = [
        ...result.duplicates.slice(0, FINDINGS).map(duplicate),
        ...result.mislabelled.slice(0, FINDINGS).map(mislabelled),
      ];
      return cards.length
        ? cards
        : empty("Nothing looks wrong", "Nobody seems enrolled twice, and no face misfiled.");
    }

    const progress = h("progress", { "aria-label": "Faces compared" });
    outlet.load(busy("Comparing all faces…", progress), async (task) => {
      job = await followOnBar(await startJob(`${galleryPath(gallery)}/review`), progress, task);
      return findings(task);
    });
    return outlet.element;
  }
  return modal("Review", build, "medium");
}

// The dialog with what looks wrong in a gallery, and a remedy for each finding.

import { galleryPath, get, post, send } from "./api.js";
import { changes } from "./batch.js";
import { modal } from "./dialogs.js";
import { Outlet, busy, button, empty, h } from "./dom.js";
import { follow, jobPath } from "./jobs.js";
import { thumbnail } from "./photos.js";
import { may } from "./rights.js";
import { figure } from "./scores.js";

const FINDINGS = 50; // of each kind

export function review(gallery) {
  const path = galleryPath(gallery);

  function build(_, signal, hold) {
    const outlet = new Outlet(signal);
    let job;

    function finding(title, score, faces, remedies) {
      const status = new Outlet(signal);
      const apply = (request) => () =>
        status.load(busy("Saving…"), async () => {
          await hold(send("PATCH", ...request));
          changes.dispatchEvent(new Event(gallery));
          outlet.load(busy("Loading…"), findings);
        });
      const tiles = faces.map(([identity, faceId]) =>
        h("div.tile", thumbnail(gallery, faceId, signal), h("bdi.name", identity)),
      );
      return h(
        "section.stack.finding",
        h("p", h("strong", title), ` Score ${figure(score)}.`),
        h("div.tiles", tiles),
        h(
          "div.row",
          may("enroll") && remedies.map(([label, ...request]) => button(h("span", label), apply(request))),
        ),
        status.element,
      );
    }

    function duplicate({ identities, face_ids, score }) {
      const merge = ([name, identity]) => [
        ["Merge into ", h("bdi", name)],
        `${path}/identities`,
        { identity, name, merge: true },
      ];
      const faces = identities.map((identity, n) => [identity, face_ids[n]]);
      return finding(
        "These two seem one person.",
        score,
        faces,
        [identities, identities.toReversed()].map(merge),
      );
    }

    function mislabelled({ face_id, identity, resembles: other }) {
      const faces = [
        [identity, face_id],
        [other.identity, other.face_id],
      ];
      const move = [
        ["Move to ", h("bdi", other.identity)],
        `${path}/faces/${face_id}`,
        { identity: other.identity },
      ];
      return finding("The first face seems filed under the wrong name.", other.score, faces, [move]);
    }

    // The service leaves out what has been settled, so later findings move up.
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

    outlet.load(busy("Comparing all faces…"), async (task) => {
      job = await follow(await post(`${path}/review`), () => {}, task);
      if (job.state === "cancelled") throw new Error("The review was cancelled.");
      return findings(task);
    });
    return outlet.element;
  }
  return modal("Review", build, "medium");
}

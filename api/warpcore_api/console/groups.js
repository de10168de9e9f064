// The people who recur in many photos: the result of a grouping, to name and enroll.

import { detect, get } from "./api.js";
import { Batch } from "./batch.js";
import { boxField } from "./boxes.js";
import { confirmChange } from "./dialogs.js";
import { Outlet, busy, button, count, empty, field, form, h } from "./dom.js";
import { downloadTable } from "./files.js";
import { jobPath } from "./jobs.js";
import { paged, slices } from "./lists.js";
import { nameInput } from "./names.js";
import { SAMPLE, addTo, findPerson, side } from "./people.js";
import { cutOut } from "./photos.js";
import { may } from "./rights.js";

const [GROUPS, FACES] = [10, 14]; // shown at a time
const JOB_PAGE = 10_000;

/** `entries` has the photos by path, if they are at hand. `gallery` is the control that says where to enroll. */
export async function groupsView(job, entries, gallery, signal) {
  const groups = [];
  while (groups.length < job.result.total)
    groups.push(
      ...(await get(jobPath(job), { offset: groups.length, limit: JOB_PAGE }, signal)).result.groups,
    );
  if (!groups.length) return h("div.card", empty("Nobody recurs", "A group needs two faces of one person."));
  // These are the columns that `warpcore enroll` reads.
  const rows = groups.flatMap(({ faces }, n) =>
    faces.map(({ file, box }) => [file, null, n + 1, boxField(box)]),
  );
  const save = () => downloadTable([["path", "identity", "face_group", "box"], ...rows], "groups.csv");
  const card = ({ faces }) => groupCard(faces, entries, gallery, signal);
  return [
    h(
      "div.heading",
      h("h2", `${count(groups.length, "person recurs", "people recur")}`),
      button("Download list", save),
    ),
    await paged(slices(groups, GROUPS, card), signal, "stack"),
  ];
}

/** Ask before `pictures` join a person who is already enrolled. Resolves to whether to go on. */
async function mayEnroll(gallery, identity, pictures) {
  const agreed = async () => {};
  if (!may("read")) {
    const question = h(
      "p",
      `If the gallery ${gallery} already has `,
      h("bdi", identity),
      ", these faces join that person. Your key may not look.",
    );
    return confirmChange("Enroll under this name?", question, "Enroll", agreed, "primary");
  }
  const person = await findPerson(gallery, identity);
  return !person || addTo(gallery, person, pictures(), agreed);
}

function groupCard(faces, entries, gallery, signal) {
  const ticks = new Map(); // only of the faces that have been shown
  const ticked = () => [...ticks.keys()].filter((face) => ticks.get(face).checked);
  const cut = ({ file, box }) => cutOut(entries.get(file), box, signal);
  const name = nameInput(() => gallery.value, { required: true });
  const [shown, status, submit] = [new Outlet(signal), new Outlet(signal), h("button.primary")];

  function label() {
    submit.textContent = gallery.value
      ? `Enroll ${count(ticked().length, "face")} in ${gallery.value}`
      : "Needs a gallery";
    submit.disabled = !gallery.value || !ticked().length;
  }

  function tile(face) {
    ticks.set(face, h("input", { type: "checkbox", checked: true, onchange: label }));
    label();
    return h(
      "label.tile",
      { title: face.file },
      entries && cut(face),
      h("small.tick", entries && ticks.get(face), h("span.file", face.file.split("/").at(-1))),
    );
  }

  const enroll = () =>
    status.load(busy("Checking the name…"), async (task) => {
      const [id, identity, picked] = [gallery.value, name.input.value.trim(), ticked()];
      const pictures = () =>
        side(h("span.name", "This group"), count(picked.length, "face"), picked.slice(0, SAMPLE).map(cut));
      if (!(await mayEnroll(id, identity, pictures)) || task.aborted) return null;
      const photos = picked.map(({ file, box }) => ({
        path: file,
        box: detect() ? boxField(box) : null,
        get file() {
          return entries.get(file).file;
        },
      }));
      const batch = new Batch(id, identity);
      batch.run(() => batch.enrollAll(photos, identity));
      return batch.element;
    });

  shown.load(busy("Loading…"), (task) => paged(slices(faces, FACES, tile), task));
  gallery.addEventListener("input", label, { signal });
  return h(
    "section.card.stack.group",
    h("h2", count(faces.length, "face")),
    shown.element,
    entries &&
      may("enroll") && [
        faces.length > FACES && h("small", "Only the faces that you see ticked are enrolled."),
        form("row", enroll, field("Name", name.input), name.suggestions, submit),
      ],
    status.element,
  );
}

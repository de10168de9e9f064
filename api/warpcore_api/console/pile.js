// The view for a pile of photos: who is in each, or which people recur.

import { detect, galleryPath, get, post } from "./api.js";
import { Batch } from "./batch.js";
import { galleryChoice, strictness } from "./choices.js";
import {
  Outlet,
  busy,
  button,
  count,
  empty,
  field,
  form,
  h,
  heading,
  paged,
  replace,
  reveal,
} from "./dom.js";
import { PHOTOS, chooser, dropZone } from "./files.js";
import { followOnPage, interrupted, jobPath } from "./jobs.js";
import { nameInput } from "./names.js";
import { boxField, cutOut } from "./photos.js";
import { may } from "./rights.js";
import { worded } from "./wording.js";
import { zipped } from "./zip.js";

const [FILES, GROUPS, FACES] = [100, 10, 12]; // shown at a time

export async function pileView(asked, signal) {
  const gallery = (await galleryChoice(asked, signal)) ?? h("select");
  const rate = strictness();
  const results = new Outlet(signal);
  const chosen = h("strong", "Drop photos or a folder here");
  let pile = [];

  function receive(files) {
    // A job's result names each photo by its path, and photos from different places may share one.
    const taken = new Set();
    pile = files.map(({ file, path }, n) => {
      const own = taken.has(path) ? `${n + 1}/${path}` : path;
      taken.add(own);
      return { file, path: own };
    });
    chosen.textContent = count(files.length, "file");
    results.show();
    for (const action of actions) action.disabled = false;
    actions[0].disabled = !gallery.value;
  }

  /** Show the job that `begin(signal)` resolves to. `files` has its photos by path, if they are at hand. */
  function show(begin, files) {
    const progress = h("progress", { "aria-label": "Photos done" });
    const cancel = button("Cancel", () => results.show());
    results.load(h("div.card", busy("Looking at the photos…", progress, cancel)), async (task) => {
      const job = await followOnPage(await begin(task), rate.value, progress, task);
      return job.kind === "search" ? searched(job, task) : grouped(gallery, job, files, task);
    });
    reveal(results.element);
  }

  function run(path, fields) {
    const files = pile;
    const begin = async (task) =>
      post(path, { ...fields, archive: await zipped(files, task), detect: detect() });
    show(begin, new Map(files.map(({ path, file }) => [path, file])));
  }

  const search = () => run(`${galleryPath(gallery.value)}/searches`, { false_match_rate: rate.value });
  const group = () => run("v1/groups");
  const actions = [
    button("Who is in each?", search, "primary", { disabled: true }),
    button("Group by person", group, "plain", { disabled: true }),
  ];
  const earlier = interrupted();
  if (earlier) {
    rate.value = earlier.settings;
    show(() => get(jobPath(earlier)));
  }
  return [
    heading("Many photos", "See who is in each photo, or find the people who recur and enroll them."),
    dropZone(
      receive,
      chosen,
      h(
        "div.row",
        chooser("Choose photos", receive, { multiple: true, accept: PHOTOS }),
        chooser("Choose folder", receive, { webkitdirectory: true }),
      ),
    ),
    h("div.card.row", field("Gallery", gallery), field("Strictness", rate), actions),
    results.element,
  ];
}

/** A `page` for `paged`, over a job's list of `total` entries. */
const pages =
  (job, total, limit, rows, signal) =>
  async (offset = 0) => ({
    tiles: rows((await get(jobPath(job), { offset, limit }, signal)).result),
    next: offset + limit < total && offset + limit,
  });

async function searched(job, signal) {
  function line({ file, results, error }) {
    const names = results.filter(({ match }) => match).map(({ match }) => h("bdi.badge.match", match));
    const unknown = results.length - names.length;
    const rest = error
      ? error.code === "no_face"
        ? "No face"
        : worded(error)
      : unknown && `${unknown} unknown`;
    return h(
      "div.line",
      { tabindex: -1 },
      h("bdi", file),
      h("span.row.end", names, rest && h("small", rest)),
    );
  }
  const page = pages(job, job.progress.total, FILES, ({ files }) => files.map(line), signal);
  const { searched, skipped } = job.result;
  return h(
    "section.card.stack",
    h("h2", `${count(searched, "photo")} searched, ${skipped} without a usable face`),
    await paged(page, signal, "lines"),
  );
}

async function grouped(gallery, job, files, signal) {
  const rows = ({ groups }) => groups.map(({ faces }) => groupCard(gallery, faces, files, signal));
  const cards = await paged(pages(job, job.result.total, GROUPS, rows, signal), signal, "stack");
  return cards ?? h("div.card", empty("Nobody recurs", "A group needs two faces of one person."));
}

function groupCard(gallery, faces, files, signal) {
  const leftOut = new Set();
  const name = nameInput(gallery.value, { required: true });
  const shown = new Outlet(signal);

  function tile(face) {
    const onchange = ({ target }) => (target.checked ? leftOut.delete(face) : leftOut.add(face));
    const tick = h("input", { type: "checkbox", checked: true, onchange });
    return h(
      "label.tile",
      files && cutOut(files.get(face.file), face.box),
      h("small.tick", tick, h("bdi", face.file)),
    );
  }

  function enroll() {
    const identity = name.input.value.trim();
    const photos = faces
      .filter((face) => !leftOut.has(face))
      .map(({ file, box }) => ({ path: file, file: files.get(file), box: detect() ? boxField(box) : null }));
    const batch = new Batch(gallery.value, identity);
    replace(card, batch.element);
    batch.run(() => batch.enrollAll(photos, identity));
  }

  const page = (from = 0) => ({
    tiles: faces.slice(from, from + FACES).map(tile),
    next: from + FACES < faces.length && from + FACES,
  });
  shown.load(busy("Loading…"), (task) => paged(page, task));
  const card = h(
    "section.card.stack.group",
    h("h2", count(faces.length, "face")),
    shown.element,
    !files && h("small", "The page was reloaded. Choose the photos again to see and enroll these faces."),
    files &&
      may("enroll") &&
      gallery.value &&
      form("inline", enroll, field("Name", name.input), name.suggestions, h("button.primary", "Enroll")),
  );
  return card;
}

// The view for many photos: who is in each, or which people recur.

import { detect, galleryPath, get, readyCrops, startJob } from "./api.js";
import { galleryChoice, strictness } from "./choices.js";
import { modal } from "./dialogs.js";
import { Outlet, busy, button, count, empty, field, h, heading, problem, reveal } from "./dom.js";
import { PHOTOS, byPath, chooser, dropZone } from "./files.js";
import { foundView } from "./found.js";
import { galleryCreator } from "./galleries.js";
import { groupsView } from "./groups.js";
import { followOnBar, jobPath } from "./jobs.js";
import { may } from "./rights.js";
import { isZip, unzipped } from "./unzip.js";
import { crc32, zipped } from "./zip.js";

const LAST_JOB = "warpcore.manyPhotos";

// The photos and the job outlive the view, and the job also outlives a reload.
let chosen;
let work;

/** Resolves to `{label, entries, fingerprint, archive(signal)}` for the user's files, of which any may be a zip. */
async function selection(files) {
  const listed = (
    await Promise.all(files.map((entry) => (isZip(entry) ? unzipped(entry.file) : entry)))
  ).flat();
  const [entries, oneZip] = [byPath(listed), files.length === 1 && isZip(files[0]) && files[0].file];
  const lines = [...entries].map(([path, entry]) => `${path} ${entry.size ?? entry.file.size}\n`);
  return {
    label: oneZip ? oneZip.name : count(listed.length, "file"),
    entries,
    fingerprint: await crc32(new Blob(lines.sort())),
    archive: (signal) => oneZip || zipped(listed, signal),
  };
}

/** Follow the job that `begin(signal)` resolves to, in place of the last one. `settings` are what it was given. */
function startWork(begin, settings, photos) {
  work?.stop.abort();
  sessionStorage.removeItem(LAST_JOB);
  const [stop, progress] = [new AbortController(), h("progress", { "aria-label": "Photos done" })];
  const ended = begin(stop.signal).then((job) => {
    if (!stop.signal.aborted) sessionStorage.setItem(LAST_JOB, JSON.stringify({ id: job.id, settings }));
    return followOnBar(job, progress, stop.signal);
  });
  ended.catch(() => {}); // the view shows the problem whenever it is open
  work = { settings, photos, stop, progress, ended };
}

export async function manyPhotosView(asked, signal) {
  const gallery = (await galleryChoice(asked, signal)) ?? h("select");
  const rate = strictness();
  const results = new Outlet(signal);
  const label = h("strong");
  let shown; // the work whose result is on the page, with the photos that it had then

  /** What the result of a search, or of a grouping, depends on. */
  const settingsFor = (kind) => ({
    kind,
    detect: detect(),
    fingerprint: chosen?.fingerprint ?? work.settings.fingerprint,
    ...(kind === "search" && { gallery: gallery.value, rate: rate.value }),
  });

  function restore({ settings, photos }) {
    chosen = photos;
    readyCrops.checked = !settings.detect;
    if (settings.kind === "search") [gallery.value, rate.value] = [settings.gallery, settings.rate];
    readyCrops.dispatchEvent(new Event("change"));
  }

  function cancel() {
    work.stop.abort();
    work = undefined;
    sessionStorage.removeItem(LAST_JOB);
    update();
  }

  function showResult() {
    const { ended, progress, photos, settings } = work;
    const waiting = h("div.card", busy("Looking at the photos…", progress, button("Cancel", cancel)));
    const again = h(
      "p.caution",
      "The browser kept no photos when the page was reloaded. Choose the same photos again to see them here.",
    );
    results.load(waiting, async (task) => {
      const job = await ended;
      const result =
        settings.kind === "search"
          ? foundView(job, photos?.entries, task)
          : groupsView(job, photos?.entries, gallery, task);
      return [!photos && again, await result];
    });
  }

  function update() {
    label.textContent = chosen?.label ?? "Drop photos, a folder or a zip here";
    [search.disabled, group.disabled] = [!chosen || !gallery.value, !chosen];
    const before = shown;
    shown = undefined;
    if (!work) return results.show();
    if (JSON.stringify(work.settings) !== JSON.stringify(settingsFor(work.settings.kind))) {
      const back = button("Show that result", () => restore(work));
      return results.show(h("div.card", empty("The last result is for other photos or settings", back)));
    }
    if (!work.photos && chosen) work = { ...work, photos: chosen };
    if ((shown = work) !== before) showResult();
  }

  function run(kind, path, fields) {
    const [photos, settings] = [chosen, settingsFor(kind)];
    const begin = async (stop) =>
      startJob(path, { ...fields, archive: await photos.archive(stop), detect: settings.detect });
    startWork(begin, settings, photos);
    update();
    reveal(results.element);
  }

  async function createGallery() {
    const id = await modal("New gallery", galleryCreator);
    if (!id) return;
    if (gallery.matches("select")) gallery.append(h("option", id));
    gallery.value = id;
    gallery.dispatchEvent(new Event("input", { bubbles: true }));
  }

  const receive = (files) =>
    selection(files).then(
      (photos) => update((chosen = photos)),
      (error) => results.show(problem(error)),
    );
  const searching = () =>
    run("search", `${galleryPath(gallery.value)}/searches`, { false_match_rate: rate.value, top_k: 1 });
  const search = button("Who is in each?", searching, "primary");
  const group = button("Group by person", () => run("group", "v1/groups"));

  const earlier = !work && JSON.parse(sessionStorage.getItem(LAST_JOB));
  if (earlier) startWork(() => get(jobPath(earlier), { limit: 0 }), earlier.settings);
  if (work?.settings.kind === "search") rate.value = work.settings.rate;
  readyCrops.addEventListener("change", update, { signal });
  update();
  return [
    heading("Many photos", "See who is in each photo, or find the people who recur and enroll them."),
    dropZone(
      receive,
      label,
      h(
        "div.row",
        chooser("Choose photos or zip", receive, { multiple: true, accept: `${PHOTOS},.zip` }),
        chooser("Choose folder", receive, { webkitdirectory: true }),
      ),
    ),
    h(
      "div.card.row.apart",
      { oninput: update },
      h(
        "div.row",
        field("Gallery", gallery),
        may("enroll", "admin") && button("New gallery", createGallery),
        field("Strictness", rate),
      ),
      h("div.row", search, group),
      h(
        "small.no-gallery",
        "There is no gallery yet. Group the photos by person, and create a gallery to enroll them in.",
      ),
    ),
    results.element,
  ];
}

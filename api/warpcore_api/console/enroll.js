// Adding photos, folders and zips to a gallery.

import { detect, follow, galleryPath, get, post } from "./api.js";
import { takePhoto } from "./camera.js";
import { Outlet, busy, button, count, field, h, problem } from "./dom.js";
import { PHOTOS, chooser, dropZone } from "./files.js";
import { pickFace } from "./photos.js";

const CLUTTER = /(^|\/)(\.[^/]*|__macosx|@eadir|thumbs\.db|desktop\.ini)(\/|$)|\.warpcore\.json$/i;
const SEVERAL_FACES = "The photo shows several faces.";
const REPORT_PAGE = 10_000;
const LISTED_FAILURES = 500;
const FILE_REFUSALS = [413, 422]; // any other status would meet the next file too

/** Dispatches an event named after a gallery when its faces have changed. */
export const changes = new EventTarget();

// Reports outlive the view, so that work goes on and can be seen again after a visit elsewhere.
const reports = new Map();

export function enrollPanel({ id, created_at }) {
  const key = `${id} ${created_at}`;
  if (!reports.has(key)) reports.set(key, h("div.stack"));
  const name = h("input", { placeholder: "From the folder or file", autocomplete: "off" });

  function start(title, work) {
    const batch = new Batch(id, title);
    reports.get(key).prepend(batch.element);
    batch.run(work);
  }

  function receive(files) {
    const wanted = files.filter(({ path }) => !CLUTTER.test(path));
    const isZip = ({ path }) => /\.zip$/i.test(path);
    const [zips, photos] = [wanted.filter(isZip), wanted.filter((entry) => !isZip(entry))];
    for (const { file } of zips) start(file.name, (batch) => importZip(batch, file));
    if (photos.length || !zips.length) {
      const entries = identified(photos, name.value.trim());
      start(count(photos.length, "photo"), (batch) => enrollPhotos(batch, entries));
    }
    name.value = ""; // the next photos are likely to show someone else
  }

  async function snap() {
    name.required = true; // a webcam photo has no file name to go by
    const named = name.reportValidity();
    name.required = false;
    const file = named && (await takePhoto());
    if (file) receive([{ file, path: file.name }]);
  }

  const zone = dropZone(
    receive,
    h("strong", "Drop photos, folders or a zip here"),
    h(
      "p.muted",
      "Photos take the name below, or else that of their folder or file. A zip has a folder per person.",
    ),
    h(
      "div.row",
      field("Name", name),
      chooser("Choose photos or zip", receive, { multiple: true, accept: `${PHOTOS},.zip` }),
      chooser("Choose folder", receive, { webkitdirectory: true }),
      button("Use webcam", snap),
    ),
  );
  return [zone, reports.get(key)];
}

/** Name photos as the service names those of a zip: by the first folder that not all of them share. */
function identified(photos, name) {
  const folders = photos.map(({ path }) => path.split("/").slice(0, -1));
  let depth = 0;
  while (
    photos.length &&
    folders.every((parts) => parts.length > depth + 1 && parts[depth] === folders[0][depth])
  )
    depth++;
  return photos.map((photo, n) => ({
    ...photo,
    identity: name || folders[n][depth] || photo.file.name.replace(/\.\w+$/, ""),
  }));
}

/** The progress and report of one drop. */
class Batch {
  tally = { enrolled: 0, duplicates: 0, failed: 0 };
  detect = detect();
  #stop = new AbortController();
  signal = this.#stop.signal;
  #state = h("span.badge", "Uploading");
  #bar = h("progress", { "aria-label": "Files done" });
  #summary = h("p.muted", { role: "status" });
  #failures = h("ul.failures");
  #action = button("Cancel", () => this.#act());

  constructor(gallery, title) {
    this.gallery = gallery;
    const header = h("header", h("h2", h("bdi", title)), this.#state, this.#action);
    this.element = h("section.card.stack.batch", header, this.#bar, this.#summary, this.#failures);
  }

  #act() {
    if (this.#bar.isConnected) this.#stop.abort();
    else this.element.remove();
  }

  async run(work) {
    let state = "Finished";
    try {
      await work(this);
    } catch (error) {
      state = "Failed";
      if (!this.signal.aborted) this.element.append(problem(error));
    }
    this.#state.textContent = this.signal.aborted ? "Cancelled" : state;
    this.#action.textContent = "Dismiss";
    this.#bar.remove();
    this.announce();
  }

  announce() {
    const { enrolled, duplicates, failed } = this.tally;
    this.#summary.textContent = `${enrolled} enrolled, ${duplicates} already there, ${failed} failed`;
    if (!this.#bar.isConnected) changes.dispatchEvent(new Event(this.gallery));
  }

  advance(done, total) {
    Object.assign(this.#bar, { max: total || 1, value: done });
    this.#state.textContent = `${done} of ${total}`;
    this.announce();
  }

  /** List a failed file, and return its row. */
  fail(path, ...explanation) {
    const row = h("li", h("bdi", path), explanation);
    if (this.#failures.childElementCount < LISTED_FAILURES) this.#failures.append(row);
    else this.#failures.dataset.more = `Only the first ${LISTED_FAILURES} failures are listed.`;
    return row;
  }
}

async function enrollPhotos(batch, photos) {
  async function enroll({ file, identity }, box) {
    const fields = { image: file, identity, detect: batch.detect, box };
    const { created } = await post(`${galleryPath(batch.gallery)}/faces`, fields);
    batch.tally[created ? "enrolled" : "duplicates"]++;
  }

  function offerChoice(photo, detail) {
    const status = new Outlet();
    async function choose() {
      const box = await pickFace(photo.file, detail);
      if (!box) return;
      status.load(busy("Enrolling…"), async () => {
        await enroll(photo, box);
        batch.tally.failed--;
        row.remove();
        batch.announce();
      });
    }
    const row = batch.fail(
      photo.path,
      h("span", SEVERAL_FACES),
      button("Choose a face", choose),
      status.element,
    );
  }

  for (const [done, photo] of photos.entries()) {
    if (batch.signal.aborted) return;
    batch.advance(done, photos.length);
    await enroll(photo).catch((error) => {
      if (!FILE_REFUSALS.includes(error.status)) throw error;
      batch.tally.failed++;
      if (error.code === "several_faces") offerChoice(photo, error.message);
      else batch.fail(photo.path, h("span", error.message));
    });
  }
}

async function importZip(batch, archive) {
  const accepted = await post(
    `${galleryPath(batch.gallery)}/imports`,
    { archive, detect: batch.detect },
    batch.signal,
  );
  function report({ progress, result }) {
    batch.tally = result;
    batch.advance(progress.done, progress.total);
  }
  const job = await follow(accepted, report, batch.signal);
  for (let offset = 0; batch.tally.failed && offset < job.progress.total; offset += REPORT_PAGE) {
    const { result } = await get(`v1/jobs/${job.id}`, { offset, limit: REPORT_PAGE });
    for (const { file, error } of result.files.filter(({ error }) => error)) {
      const advice =
        error.code === "several_faces" && `${SEVERAL_FACES} Add it outside the zip to choose one.`;
      batch.fail(file, h("span", advice || error.detail));
    }
  }
}

// Adding photos, folders and zips to a gallery. The service decides whom a file without a typed name shows.

import { Batch } from "./batch.js";
import { takePhoto } from "./camera.js";
import { button, count, field, h, reveal } from "./dom.js";
import { PHOTOS, chooser, dropZone } from "./files.js";
import { followImport, importZip, unreadImports } from "./imports.js";
import { nameInput } from "./names.js";
import { isZip, unzipped } from "./unzip.js";
import { zipped } from "./zip.js";

// Reports outlive the view, so that work goes on and can be seen again after a visit elsewhere.
const reports = new Map();

export function enrollPanel({ id, created_at }) {
  const key = `${id} ${created_at}`;
  const name = nameInput(() => id, { placeholder: "From the folder or file" });

  async function start(title, work) {
    const batch = new Batch(id, title);
    reports.get(key).prepend(batch.element);
    reveal(batch.element);
    await batch.run(work);
    return batch;
  }

  async function enrollNamed(photos, identity) {
    name.input.value = ""; // the next photos are likely to show someone else
    const title = `${count(photos.length, "photo")} of ${identity}`;
    const { tally, choiceOffered } = await start(title, (batch) => batch.enrollAll(photos, identity));
    // Only if nothing came of them will the user try the same person again.
    if (!tally.enrolled && !tally.duplicates && !choiceOffered) name.input.value ||= identity;
  }

  function receive(files) {
    const identity = name.input.value.trim();
    const {
      zips = [],
      named,
      unnamed,
    } = Object.groupBy(files, (entry) =>
      isZip(entry) ? "zips" : identity && !entry.path.includes("/") ? "named" : "unnamed",
    );
    for (const { file } of zips)
      start(file.name, async (batch) => importZip(batch, file, await unzipped(file)));
    if (unnamed)
      start(count(unnamed.length, "file"), async (batch) =>
        importZip(batch, await batch.uploading(() => zipped(unnamed, batch.signal)), unnamed),
      );
    if (named) enrollNamed(named, identity);
  }

  async function snap() {
    name.input.required = true; // a webcam photo has no file name to go by
    const named = name.input.reportValidity();
    name.input.required = false;
    const file = named && (await takePhoto());
    if (file) receive([{ file, path: file.name }]);
  }

  if (!reports.has(key)) {
    reports.set(key, h("div.stack"));
    unreadImports(id).then(
      (jobs) => jobs.forEach((job) => start("Earlier upload", (batch) => followImport(batch, job))),
      () => {}, // the view reports an outage
    );
  }
  const zone = dropZone(
    receive,
    h("strong", "Drop photos, folders or a zip here"),
    h(
      "p.muted",
      "Single photos take the name below, or else that of their file. ",
      "In a folder or a zip, people are named after their folders or files.",
    ),
    h(
      "div.row",
      field("Name", name.input),
      name.suggestions,
      chooser("Choose photos or zip", receive, { multiple: true, accept: `${PHOTOS},.zip` }),
      chooser("Choose folder", receive, { webkitdirectory: true }),
      button("Use webcam", snap),
    ),
  );
  return [zone, reports.get(key)];
}

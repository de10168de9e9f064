// Adding photos, folders and zips to a gallery. The service decides whom a file without a typed name shows.

import { galleryPath, get, post } from "./api.js";
import { Batch } from "./batch.js";
import { takePhoto } from "./camera.js";
import { button, count, field, h, reveal } from "./dom.js";
import { PHOTOS, chooser, dropZone } from "./files.js";
import { follow, jobPath } from "./jobs.js";
import { nameInput } from "./names.js";
import { planView } from "./plan.js";
import { zipped } from "./zip.js";

const REPORT_PAGE = 10_000;

// Reports outlive the view, so that work goes on and can be seen again after a visit elsewhere.
const reports = new Map();

export function enrollPanel({ id, created_at }) {
  const key = `${id} ${created_at}`;
  const name = nameInput(id, { placeholder: "From the folder or file" });

  async function start(title, work) {
    const batch = new Batch(id, title);
    reports.get(key).prepend(batch.element);
    reveal(batch.element);
    await batch.run(work);
    return batch.tally;
  }

  async function resume() {
    const { jobs } = await get("v1/jobs", { gallery: id }).catch(() => ({ jobs: [] })); // the view reports an outage
    for (const job of jobs.filter(
      ({ kind, state }) => kind === "import" && /held|queued|running/.test(state),
    ))
      start("Earlier upload", (batch) => followImport(batch, job));
  }

  async function receive(files) {
    const identity = name.input.value.trim();
    const kind = ({ path }) =>
      /^[^/]*\.zip$/i.test(path) ? "zips" : identity && !path.includes("/") ? "named" : "unnamed";
    const [zips, named, unnamed] = ["zips", "named", "unnamed"].map((k) =>
      files.filter((f) => kind(f) === k),
    );
    for (const { file } of zips) start(file.name, (batch) => importZip(batch, file));
    if (unnamed.length)
      start(count(unnamed.length, "file"), async (batch) =>
        importZip(batch, await batch.uploading(() => zipped(unnamed, batch.signal)), unnamed),
      );
    if (!named.length) return;
    const { failed } = await start(count(named.length, "photo"), (batch) => batch.enrollAll(named, identity));
    // After a success the next photos are likely to show someone else; after a failure, the same person.
    if (!failed && name.input.value.trim() === identity) name.input.value = "";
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
    resume();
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

async function importZip(batch, archive, packed = []) {
  const fields = { archive, detect: batch.detect, hold: true };
  const job = await batch.uploading(() =>
    post(`${galleryPath(batch.gallery)}/imports`, fields, batch.signal),
  );
  await followImport(batch, job, packed);
}

/** Show whom a held import would enroll, and start it unless the user cancels. */
async function approve(batch, job) {
  await batch.ask((yes) => planView(job, yes));
  if (!batch.signal.aborted) await post(`${jobPath(job)}/start`);
}

async function followImport(batch, accepted, packed = []) {
  function report({ id, state, progress, result }) {
    if (state === "held") return approve(batch, { id });
    if (result) batch.tally = result;
    batch.advance(progress.done, progress.total);
  }
  const job = await follow(accepted, report, batch.signal);
  // Of several files with one path, the report gives that path to the first.
  const atHand = new Map(packed.map(({ path, file }) => [path, file]).reverse());
  for (let offset = 0; offset < job.progress.total; offset += REPORT_PAGE) {
    const { result } = await get(jobPath(job), { offset, limit: REPORT_PAGE });
    for (const { file: path, identity, status, error, notice } of result.files) {
      if (error) batch.fail({ path, identity, file: atHand.get(path) }, error);
      if (status === "enrolled") batch.added(identity);
      if (notice) batch.notice(notice);
    }
  }
}

// An import from its upload, through the user's approval, to its report.

import { galleryPath, get, post, startJob } from "./api.js";
import { byPath } from "./files.js";
import { cancelJob, fileReports, follow, jobPath } from "./jobs.js";
import { planView } from "./plan.js";

const REMEMBERED = 100;
const FORGOTTEN = {
  state: "failed",
  progress: { done: 0, total: 0 },
  error: {
    detail:
      "It ended while this page was closed, and the service has since forgotten its report. Send it again to see which files fail. Nothing is enrolled twice.",
  },
};

// What this browser knows of recent imports, newest first, as `{id, gallery, status}`: running, shown or dismissed.
const NOTES = "warpcore.imports";

const notes = () => JSON.parse(localStorage.getItem(NOTES)) ?? [];

function note({ id, gallery }, status) {
  const others = notes().filter((other) => other.id !== id);
  localStorage.setItem(NOTES, JSON.stringify([{ id, gallery, status }, ...others].slice(0, REMEMBERED)));
}

/** A gallery's imports that are under way, or whose failures have not been dismissed in this browser. */
export async function unreadImports(gallery) {
  const { jobs } = await get("v1/jobs", { gallery });
  const noted = (status) => notes().filter((job) => job.gallery === gallery && job.status === status);
  const among = (list, job) => list.some(({ id }) => id === job.id);
  const listed = jobs.filter(
    (job) => job.kind === "import" && job.state !== "cancelled" && !among(noted("dismissed"), job),
  );
  const whole = await Promise.all(listed.toReversed().map((job) => get(jobPath(job), { limit: 0 })));
  const forgotten = noted("running").filter((job) => !among(jobs, job));
  return [
    ...forgotten.map((job) => ({ ...job, ...FORGOTTEN })),
    ...whole.filter(({ state, result }) => state !== "done" || result.failed),
  ];
}

/** Send a zip that holds the `{path, file}` entries, and again whenever the user chooses another layout. */
export async function importZip(batch, archive, entries, layout = "") {
  const fields = { archive, layout: layout || null, detect: batch.detect, hold: true };
  const job = await batch.uploading(() =>
    startJob(`${galleryPath(batch.gallery)}/imports`, fields, batch.signal),
  );
  const flat = entries.length > 0 && !entries.some(({ path }) => path.includes("/"));
  const other = await followImport(batch, job, entries, flat ? undefined : layout);
  if (other !== undefined) await importZip(batch, archive, entries, other);
}

/** Follow an import to its end. If it has a `layout` and the user chooses another, cancel it and return that one. */
export async function followImport(batch, job, entries = [], layout = undefined) {
  batch.ondismiss = () => note(job, "dismissed");
  if (job.state === "held") {
    const other = await batch.ask((answer) => planView(job, layout, answer));
    if (other !== undefined) return cancelJob(job).then(() => other);
    job = await (batch.signal.aborted ? cancelJob(job) : post(`${jobPath(job)}/start`));
  }
  function report({ progress, result }) {
    if (result) batch.tally = result;
    batch.advance(progress.done, progress.total);
  }
  note(job, "running");
  const ended = await follow(job, report, batch.signal).finally(() => note(job, "shown"));
  const atHand = byPath(entries);
  for await (const { file, identity, status, error, notice } of fileReports(ended)) {
    if (error) batch.fail(file, identity, atHand.get(file), error);
    if (status === "enrolled") batch.added(identity);
    if (notice) batch.notice(notice);
  }
}

// Following the service's jobs.

import { get, send } from "./api.js";
import { patiently, pause } from "./connection.js";
import { worded } from "./wording.js";

const POLL_MS = 400;
const REPORT_PAGE = 10_000;

export const jobPath = ({ id }) => `v1/jobs/${id}`;

export const cancelJob = async (job) => (await patiently(() => send("DELETE", jobPath(job)))).json();

/** Poll a job until it ends, calling `report(job)` each time, and return it. Aborting `signal` cancels the job. */
export async function follow(job, report, signal) {
  for (;;) {
    report(job);
    if (job.state === "failed") throw new Error(worded(job.error));
    if (job.state === "done" || job.state === "cancelled") return job;
    await pause(POLL_MS);
    try {
      job = await (signal?.aborted ? cancelJob(job) : get(jobPath(job), { limit: 0 }));
    } catch (error) {
      if (error.status < 500) throw error; // otherwise the job runs on, and the service may recover
    }
  }
}

/** Follow a job on a progress bar until it is done. */
export async function followOnBar(job, bar, signal) {
  const report = ({ progress: { done, total } }) => done && Object.assign(bar, { max: total, value: done });
  const ended = await follow(job, report, signal);
  if (ended.state === "cancelled") throw new Error("It was cancelled before it finished.");
  return ended;
}

/** Yield the report on each file of an import or a batch search. */
export async function* fileReports(job, signal) {
  for (let offset = 0; offset < job.progress.total; offset += REPORT_PAGE)
    yield* (await get(jobPath(job), { offset, limit: REPORT_PAGE }, signal)).result.files;
}

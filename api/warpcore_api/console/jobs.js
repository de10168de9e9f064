// Following the service's jobs.

import { get, send } from "./api.js";
import { patiently, pause } from "./connection.js";
import { worded } from "./wording.js";

const POLL_MS = 400;

export const jobPath = ({ id }) => `v1/jobs/${id}`;

/** Poll a job until it ends, awaiting `report(job)` each time, and return it. Aborting `signal` cancels the job. */
export async function follow(job, report, signal) {
  const cancel = async () => (await patiently(() => send("DELETE", jobPath(job)))).json();
  for (;;) {
    await report(job);
    if (job.state === "failed") throw new Error(worded(job.error));
    if (job.state === "done" || job.state === "cancelled") return job;
    await pause(POLL_MS);
    try {
      job = await (signal.aborted ? cancel() : get(jobPath(job), { limit: 0 }));
    } catch (error) {
      if (error.status < 500) throw error; // otherwise the job runs on, and the service may recover
    }
  }
}

/** The `{id, settings}` of the job that this page was following when it was reloaded, if any. */
export const interrupted = () => history.state?.job;

/** Follow a page's job on a progress bar until it is done. Meanwhile `interrupted` finds it after a reload. */
export async function followOnPage(job, settings, progress, signal) {
  const note = (noted) => history.replaceState({ ...history.state, job: noted }, "");
  const report = ({ progress: { done, total } }) =>
    done && Object.assign(progress, { max: total, value: done });
  if (!signal.aborted) note({ id: job.id, settings });
  try {
    const ended = await follow(job, report, signal);
    if (ended.state === "cancelled") throw new Error("It was cancelled before it finished.");
    return ended;
  } finally {
    if (interrupted()?.id === job.id) note(null);
  }
}

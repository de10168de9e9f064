// Calling the REST API.

import { askForKey } from "./dialogs.js";

const KEY = "warpcore.key";
const POLL_MS = 400;
let prompt; // shared by all requests that are refused at the same time

export const readyCrops = document.getElementById("ready-crops");

/** The `detect` field of any request that sends an image. */
export const detect = () => !readyCrops.checked;

export const galleryPath = (id) => `v1/galleries/${encodeURIComponent(id)}`;

export const hasKey = () => KEY in sessionStorage;

export const forgetKey = () => sessionStorage.removeItem(KEY);

/** A problem's detail, without the advice that is meant for programs. */
export function worded({ code, detail }) {
  if (code === "unauthorized") return "This service needs a key.";
  return detail
    ?.replace(/ Choose one with a box .*/, "")
    .replace("For a ready crop, turn detection off.", "If the image is only a face, switch on Ready crops.")
    .replace("top_k", "Candidates");
}

const given = (fields) => Object.entries(fields).filter(([, value]) => value != null);

function authorization(key) {
  // A header holds bytes, and the service compares them with its key's UTF-8.
  return key ? { authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
}

/** Ask for the key, unless `refused` has been replaced meanwhile. Says whether to try again. */
async function renewKey(refused) {
  if (sessionStorage.getItem(KEY) !== refused) return true;
  prompt ??= askForKey(refused !== null).then((key) => {
    prompt = undefined;
    if (key) sessionStorage.setItem(KEY, key);
    return Boolean(key);
  });
  return prompt;
}

/** Return the response, or throw an error with the problem document's `detail` and `code`. */
export async function send(method, path, fields = {}, signal = undefined) {
  const inBody = method === "POST" || method === "PATCH";
  const values = inBody ? new FormData() : new URLSearchParams();
  for (const [name, value] of given(fields)) for (const one of [value].flat()) values.append(name, one);
  const url = inBody || !String(values) ? path : `${path}?${values}`;
  const key = sessionStorage.getItem(KEY);
  const request = { method, signal, headers: authorization(key), body: inBody ? values : undefined };
  const response = await fetch(url, request).catch((error) => {
    throw signal?.aborted ? error : new Error("The service cannot be reached, or broke off the request.");
  });
  if (response.ok) return response;
  if (response.status === 401 && (await renewKey(key))) return send(method, path, fields, signal);
  const { code, detail, boxes } = await response.json().catch(() => ({}));
  const { status } = response;
  const message = worded({ code, detail }) ?? `The service answered with status ${status}.`;
  throw Object.assign(new Error(message), { code, status, boxes });
}

export const get = async (...request) => (await send("GET", ...request)).json();

export const post = async (...request) => (await send("POST", ...request)).json();

/** Poll a job until it ends, and return it. Aborting `signal` cancels the job. */
export async function follow(job, report, signal) {
  const path = `v1/jobs/${job.id}`;
  for (;;) {
    report(job);
    if (job.state === "failed") throw new Error(job.error.detail);
    if (job.state === "done" || job.state === "cancelled") return job;
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    try {
      job = await (signal.aborted ? (await send("DELETE", path)).json() : get(path, { limit: 0 }));
    } catch (error) {
      if (error.status < 500) throw error; // otherwise the job runs on, and the service may come back
    }
  }
}

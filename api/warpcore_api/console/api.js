// Calling the REST API.

import { patiently, unreachable } from "./connection.js";
import { askForKey } from "./dialogs.js";
import { worded } from "./wording.js";

const KEY = "warpcore.key";
let prompt; // shared by all requests that are refused at the same time

export const readyCrops = document.getElementById("ready-crops");

/** The `detect` field of any request that sends an image. */
export const detect = () => !readyCrops.checked;

export const galleryPath = (id) => `v1/galleries/${encodeURIComponent(id)}`;

export const hasKey = () => KEY in sessionStorage;

export const forgetKey = () => sessionStorage.removeItem(KEY);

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

const brokenOff = (signal) => (error) => {
  throw signal?.aborted ? error : unreachable();
};

/** Return the response, or throw an error with the problem document's `detail` and `code`. */
export async function send(method, path, fields = {}, signal = undefined) {
  const inBody = method === "POST" || method === "PATCH";
  const values = inBody ? new FormData() : new URLSearchParams();
  for (const [name, value] of given(fields)) for (const one of [value].flat()) values.append(name, one);
  const url = inBody || !String(values) ? path : `${path}?${values}`;
  const key = sessionStorage.getItem(KEY);
  const request = { method, signal, headers: authorization(key), body: inBody ? values : undefined };
  const response = await fetch(url, request).catch(brokenOff(signal));
  if (response.ok) return response;
  if (response.status === 502) throw unreachable(); // says a proxy
  if (response.status === 401 && (await renewKey(key))) return send(method, path, fields, signal);
  const { code, detail, boxes } = await response.json().catch(() => ({}));
  const { status } = response;
  const message = worded({ code, detail }) ?? `The service answered with status ${status}.`;
  throw Object.assign(new Error(message), { code, status, boxes });
}

const repeating = (method) => (path, fields, signal) =>
  patiently(async () => {
    const response = await send(method, path, fields, signal);
    return response.json().catch(brokenOff(signal));
  }, signal);

/** These two wait out a lost connection and send again, so they are for requests that are safe to repeat. */
export const [get, post] = ["GET", "POST"].map(repeating);

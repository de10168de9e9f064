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

const given = (fields) => Object.entries(fields).filter(([, value]) => value != null);

// A header holds bytes, and the service compares them with its key's UTF-8.
const bytes = (key) => String.fromCharCode(...new TextEncoder().encode(key));

/** Open a WebSocket. A browser can give one no headers, so the key goes as a subprotocol. */
export function socket(path, fields) {
  const url = new URL(`${path}?${new URLSearchParams(given(fields))}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const base64url = (text) => btoa(text).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  const key = hasKey() ? [`key.${base64url(bytes(sessionStorage.getItem(KEY)))}`] : [];
  return new WebSocket(url, ["warpcore", ...key]);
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
export async function send(method, path, fields = {}, signal = undefined, headers = {}) {
  const inBody = method === "POST" || method === "PATCH";
  const values = inBody ? new FormData() : new URLSearchParams();
  for (const [name, value] of given(fields)) for (const one of [value].flat()) values.append(name, one);
  const url = inBody || !String(values) ? path : `${path}?${values}`;
  const key = sessionStorage.getItem(KEY);
  const authorization = key && { authorization: `Bearer ${bytes(key)}` };
  const request = {
    method,
    signal,
    headers: { ...headers, ...authorization },
    body: inBody ? values : undefined,
  };
  const response = await fetch(url, request).catch(brokenOff(signal));
  if (response.ok) return response;
  if (response.status === 502) throw unreachable(); // says a proxy
  if (response.status === 401 && (await renewKey(key))) return send(method, path, fields, signal, headers);
  const { code, detail, boxes } = await response.json().catch(() => ({}));
  const { status } = response;
  const message = worded({ code, detail }) ?? `The service answered with status ${status}.`;
  throw Object.assign(new Error(message), { code, status, boxes });
}

const repeating = (method, headers, reviver) => (path, fields, signal) =>
  patiently(async () => {
    const response = await send(method, path, fields, signal, headers);
    return JSON.parse(await response.text().catch(brokenOff(signal)), reviver);
  }, signal);

/** These two wait out a lost connection and send again, so they are for requests that are safe to repeat. */
export const [get, post] = [repeating("GET"), repeating("POST")];

/** Like `get`, but a number that JavaScript would alter, such as one of 17 digits, stays as raw JSON. */
export const getVerbatim = repeating("GET", {}, (_, value, { source } = {}) =>
  typeof value === "number" && source && source !== String(value) ? JSON.rawJSON(source) : value,
);

/** Like `post`, for a request that starts a job. However often it has to be sent, it starts one. */
export function startJob(path, fields, signal) {
  const unique = crypto.getRandomValues(new Uint32Array(4)).join("-"); // randomUUID needs HTTPS
  return repeating("POST", { "idempotency-key": unique })(path, fields, signal);
}

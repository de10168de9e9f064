// What the key in use may do, so that the console offers nothing that would be refused.

import { get, hasKey, renewKey } from "./api.js";
import { worded } from "./wording.js";

export const rights = { name: "", scopes: [], galleries: [] };

export async function loadRights(signal) {
  // Finding out by being refused would put a refusal on the audit trail at each sign-in.
  if (!hasKey() && !rights.name) {
    const { key_required } = await get("readyz", {}, signal).catch(() => ({}));
    if (key_required && !(await renewKey(null))) throw new Error(worded({ code: "unauthorized" }));
  }
  Object.assign(rights, await get("v1/me", {}, signal));
}

export const may = (...scopes) => scopes.some((scope) => rights.scopes.includes(scope));

/** The ids of the key's galleries, or null if it has them all and may not list them. */
export async function galleryIds(signal) {
  if (!may("read")) return rights.galleries;
  return (await get("v1/galleries", {}, signal)).galleries.map(({ id }) => id);
}

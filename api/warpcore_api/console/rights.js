// What the key in use may do, so that the console offers nothing that would be refused.

import { get } from "./api.js";

export const rights = { name: "", scopes: [], galleries: [] };

export const loadRights = async (signal) => Object.assign(rights, await get("v1/me", {}, signal));

export const may = (...scopes) => scopes.some((scope) => rights.scopes.includes(scope));

/** The ids of the key's galleries, or null if it has them all and may not list them. */
export async function galleryIds(signal) {
  if (!may("read")) return rights.galleries;
  return (await get("v1/galleries", {}, signal)).galleries.map(({ id }) => id);
}

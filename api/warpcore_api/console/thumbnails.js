// Showing the pictures that the service stores. They come by fetch, since an <img> cannot send the API key.

import { galleryPath, send } from "./api.js";
import { patiently } from "./connection.js";
import { h } from "./dom.js";
import { display } from "./photos.js";
import { may } from "./rights.js";

// Each fetch is on the audit trail, so a view fetches a picture once, however often it draws it.
const fetched = new Map();

export const forgetThumbnails = () => fetched.clear();

export function storedPicture(path, signal) {
  const image = h("img", { alt: "" });
  const frame = h("span.thumbnail");
  async function show() {
    if (!fetched.has(path))
      fetched.set(path, await (await patiently(() => send("GET", path, {}, signal), signal)).blob());
    if (await display(image, fetched.get(path))) frame.append(image);
  }
  if (may("read")) show().catch((error) => frame.append(h("small", { title: error.message }, "No image")));
  return frame;
}

export const thumbnail = (gallery, faceId, signal) =>
  storedPicture(`${galleryPath(gallery)}/faces/${faceId}/image`, signal);

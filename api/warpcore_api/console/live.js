// Identifying whoever is in front of the webcam, frame after frame.

import { galleryPath, send } from "./api.js";
import { capture, openCamera } from "./camera.js";
import { modal } from "./dialogs.js";
import { Outlet, busy, fill, h } from "./dom.js";
import { place } from "./photos.js";

const PAUSE_MS = 300;

/** Search a gallery with `fields` until the dialog closes. `outline(result, index)` draws a face's box. */
export function live(gallery, fields, outline) {
  function build(_, signal) {
    const outlet = new Outlet(signal);
    const video = h("video", { playsinline: true, "aria-label": "Camera preview" });
    video.muted = true;
    const [boxes, status] = [h("div.boxes"), h("p.muted", { role: "status" })];
    const frame = h("div.photo", video, boxes);

    async function look() {
      const request = { ...fields, image: await capture(video), top_k: 1 };
      try {
        // Not `post`, which would send an old frame again.
        const response = await send("POST", `${galleryPath(gallery)}/identify`, request, signal);
        const { results = [] } = await response.json();
        place(boxes, results.map(outline), video.videoWidth, video.videoHeight);
        fill(
          status,
          results.map(({ match }, n) => [n > 0 && ", ", h("bdi", match ?? "Unknown")]),
        );
      } catch (error) {
        fill(boxes);
        status.textContent = error.code === "no_face" ? "Nobody is in view." : error.message;
      }
      if (!signal.aborted) setTimeout(() => signal.aborted || look(), PAUSE_MS);
    }

    outlet.load(busy("Waiting for the camera…"), async () => {
      video.srcObject = await openCamera(signal);
      await video.play();
      frame.style.setProperty("--ratio", video.videoWidth / video.videoHeight);
      look();
      return [
        frame,
        status,
        h("small", "Each frame is a new chance for a stranger to match. A printed photo matches too."),
      ];
    });
    return outlet.element;
  }
  return modal("Live", build, "medium");
}

// Taking a photo with the webcam.

import { modal } from "./dialogs.js";
import { Outlet, busy, button, h } from "./dom.js";

export const preview = () =>
  Object.assign(h("video", { playsinline: true, "aria-label": "Camera preview" }), { muted: true });

/** Resolves to a JPEG file, or to nothing. The camera is on only while the dialog is open. */
export function takePhoto() {
  return modal(
    "Webcam",
    (close, signal) => {
      const outlet = new Outlet(signal);
      const video = preview();
      const shutter = button("Take photo", async () => close(await capture(video)), "primary");
      outlet
        .load(busy("Waiting for the camera…"), async () => {
          video.srcObject = await openCamera(signal);
          await video.play();
          return [video, h("div.row.end", shutter)];
        })
        .then(() => shutter.focus());
      return outlet.element;
    },
    "medium",
  );
}

export async function openCamera(signal) {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the camera only over HTTPS or on localhost.");
  const wish = { video: { facingMode: "user", width: { ideal: 1280 } } };
  const stream = await navigator.mediaDevices.getUserMedia(wish).catch((error) => {
    throw new Error(`The camera cannot be used: ${error.message}.`);
  });
  const stop = () => stream.getTracks().forEach((track) => track.stop());
  if (signal.aborted) stop();
  signal.addEventListener("abort", stop);
  return stream;
}

/** The video's present frame as a JPEG file, at `scale` times its size. */
export async function capture(video, scale = 1) {
  const [width, height] = [video.videoWidth, video.videoHeight].map((side) => Math.round(side * scale));
  const canvas = h("canvas", { width, height });
  canvas.getContext("2d").drawImage(video, 0, 0, width, height);
  const blob = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.95));
  return new File([blob], "webcam.jpg", { type: blob.type });
}

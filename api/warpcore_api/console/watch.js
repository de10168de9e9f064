// Sending a camera's frames to the service, one at a time, for as long as it takes. It outlasts a failure of either.

import { galleryPath, get, socket } from "./api.js";
import { capture, openCamera } from "./camera.js";
import { pause } from "./connection.js";

const FRAME_MS = 80; // the least time between frames. A challenge needs eight or more a second.
const LATE_MS = 1500; // after which a reply may be about someone who has left
const GIVE_UP_MS = 15_000;
const RETRY_MS = 2000;
const LONGEST_SIDE = 800; // of a frame as sent
const NO_CAMERA = "The camera has stopped.";
const NO_SERVICE = "The service is not answering.";

/** Returns `{next, send, close}`. `next()` waits for the socket to open or bring a message, and fails once it closes. */
function connect(gallery, options) {
  const line = socket(`${galleryPath(gallery)}/watch`, options);
  let waiting, failure;
  line.onopen = line.onmessage = (event) => waiting?.resolve(event);
  line.onclose = ({ reason }) => waiting?.reject((failure = new Error(reason || NO_SERVICE)));
  return {
    next: () => (failure ? Promise.reject(failure) : (waiting = Promise.withResolvers()).promise),
    send: (frame) => line.readyState === WebSocket.OPEN && line.send(frame),
    close: () => line.close(),
  };
}

/**
 * Play the camera in `video` and watch it until `signal` aborts. `show` gets `{faces, width, height}` for each fresh
 * reply, and `{trouble}` as soon as there is none.
 */
export async function watch(gallery, options, video, show, signal) {
  let camera; // an AbortController, while the camera works

  /** Resolves to what `promise` does, or to null if that came late. */
  async function timely(promise, trouble) {
    const { promise: tooLate, reject } = Promise.withResolvers();
    let late = false;
    const timers = [
      setTimeout(() => (late = true) && show({ trouble }), LATE_MS),
      setTimeout(reject, GIVE_UP_MS, new Error(trouble)),
    ];
    const value = await Promise.race([promise, tooLate]).finally(() => timers.forEach(clearTimeout));
    return late ? null : value;
  }

  async function newFrame() {
    try {
      if (!video.srcObject.active) throw new Error(NO_CAMERA);
      await timely(new Promise((resolve) => video.requestVideoFrameCallback(resolve)), NO_CAMERA);
    } catch (error) {
      camera.abort();
      throw error;
    }
  }

  async function session() {
    if (!camera || camera.signal.aborted) {
      const opening = new AbortController();
      video.srcObject = await openCamera(AbortSignal.any([signal, opening.signal]));
      camera = opening;
      await video.play();
    }
    const line = connect(gallery, options);
    signal.addEventListener("abort", line.close);
    try {
      await timely(line.next(), NO_SERVICE);
      while (!signal.aborted) {
        const interval = pause(FRAME_MS);
        await newFrame();
        const scale = Math.min(1, LONGEST_SIDE / Math.max(video.videoWidth, video.videoHeight));
        line.send(await capture(video, scale));
        const reply = await timely(line.next(), NO_SERVICE);
        const { faces, error } = reply ? JSON.parse(reply.data) : {};
        if (error) show({ trouble: error.detail });
        else if (faces) show({ faces, width: video.videoWidth * scale, height: video.videoHeight * scale });
        await interval;
      }
    } finally {
      signal.removeEventListener("abort", line.close);
      line.close();
    }
  }

  while (!signal.aborted) {
    await session().catch((error) => show({ trouble: error.message }));
    await pause(RETRY_MS);
    // A browser does not learn why a socket was refused. If it was for the key, this asks for another.
    await get("v1/me", {}, signal).catch(() => {});
  }
}

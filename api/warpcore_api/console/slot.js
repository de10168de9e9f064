// A place for one photo, filled by dropping, choosing or taking it.

import { takePhoto } from "./camera.js";
import { button, empty, fill, h } from "./dom.js";
import { PHOTOS, chooser, dropZone } from "./files.js";
import { photoView } from "./photos.js";

/** Returns `{element, file, shown, mark}`, and calls `changed` for each new photo. */
export function photoSlot(label, changed) {
  const stage = h("div.stage", empty(label, "Drop a photo here."));
  const slot = {};
  function put(file) {
    if (!file) return;
    const { element, shown, mark } = photoView(file);
    Object.assign(slot, { file, shown, mark });
    fill(stage, element);
    changed();
  }
  const receive = ([{ file }]) => put(file);
  const webcam = button("Use webcam", async () => put(await takePhoto()));
  const zone = dropZone(
    receive,
    stage,
    h("div.row", chooser("Choose photo", receive, { accept: PHOTOS }), webcam),
  );
  slot.element = h("section", { "aria-label": label }, zone);
  return slot;
}

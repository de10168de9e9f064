// Showing the user's photos, whole or in part.

import { send } from "./api.js";
import { boxLayer } from "./boxes.js";
import { patiently } from "./connection.js";
import { modal } from "./dialogs.js";
import { button, h } from "./dom.js";

const CUT_SIDE = 160;

/** Load a blob into an image, and say whether the browser could decode it. */
export function display(image, blob) {
  const url = URL.createObjectURL(blob);
  return new Promise((resolve) => {
    image.onload = image.onerror = (event) => {
      URL.revokeObjectURL(url);
      resolve(event.type === "load");
    };
    image.src = url;
  });
}

/** Show a file as the service sees it. Resolves to the file's pixels per pixel shown, or to nothing. */
async function showUpright(image, file) {
  // JPEG is the one format that every browser shows, and turns as its EXIF tag says.
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  if (first === 0xff && second === 0xd8) return (await display(image, file)) && 1;
  const reply = await patiently(() => send("POST", "v1/preview", { image: file }));
  return (await display(image, await reply.blob())) && Number(reply.headers.get("image-scale"));
}

/** A photo, a promise that it is `shown`, and `mark`, which lays `{box, element}` pairs over it. */
export function photoView(file) {
  const image = h("img", { alt: file.name });
  const boxes = boxLayer();
  const element = h("div.photo", boxes.element);
  const shown = showUpright(image, file)
    .catch(() => null) // the request that the photo is for reports what is wrong with it
    .then((scale) => {
      element.prepend(scale ? image : h("p.unshown", h("strong", file.name), "No preview"));
      if (scale) element.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
      return scale;
    });

  async function mark(marks) {
    const scale = await shown;
    if (scale) boxes.place(marks, image.naturalWidth * scale, image.naturalHeight * scale);
  }
  return { element, shown, mark };
}

let cutting = Promise.resolve(); // one at a time, so that only one whole photo is decoded

/** The square around a box of a `{file}` entry or, without a box, the whole photo. */
export function cutOut(entry, box, signal) {
  const [canvas, image] = [h("canvas", { width: CUT_SIDE, height: CUT_SIDE }), h("img")];
  const frame = h("span.thumbnail", canvas);
  async function draw() {
    const scale = await showUpright(image, await entry.file);
    const {
      x = 0,
      y = 0,
      width = image.naturalWidth * scale,
      height = image.naturalHeight * scale,
    } = box ?? {};
    const side = (box ? 1.3 : 1) * Math.max(width, height);
    const square = [x + (width - side) / 2, y + (height - side) / 2, side, side];
    const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
    context.drawImage(image, ...square.map((n) => n / scale), 0, 0, CUT_SIDE, CUT_SIDE);
  }
  cutting = cutting
    .then(() => signal.aborted || draw())
    .catch(() => canvas.replaceWith(h("small", "No preview")));
  return frame;
}

/** Let the user choose among a photo's faces, for the `purpose` that a sentence gives. Resolves to a box. */
export function pickFace(file, boxes, purpose) {
  return modal(
    "Choose a face",
    (close) => {
      const photo = photoView(file);
      const choice = (box, n) => ({
        box,
        element: button(h("span", `${n + 1}`), () => close(box), "box", { "aria-label": `Face ${n + 1}` }),
      });
      photo.mark(boxes.toSorted((a, b) => a.x - b.x).map(choice));
      return [h("p.muted", h("bdi", file.name), " shows several people. ", purpose), photo.element];
    },
    "medium",
  );
}

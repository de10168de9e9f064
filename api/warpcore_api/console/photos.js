// Showing photos, stored faces and the boxes on them.

import { galleryPath, send } from "./api.js";
import { patiently } from "./connection.js";
import { modal } from "./dialogs.js";
import { button, fill, h } from "./dom.js";
import { may } from "./rights.js";

const CUT_SIDE = 160;

export const boxField = ({ x, y, width, height }) => [x, y, width, height].join();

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

/** A stored face. It comes by fetch, since an <img> cannot send the API key. */
export function thumbnail(gallery, faceId, signal) {
  const image = h("img", { alt: "" });
  const frame = h("span.thumbnail");
  if (!may("read")) return frame;
  patiently(() => send("GET", `${galleryPath(gallery)}/faces/${faceId}/image`, {}, signal), signal)
    .then(async (response) => {
      if (await display(image, await response.blob())) frame.append(image);
    })
    .catch((error) => frame.append(h("small", { title: error.message }, "No image")));
  return frame;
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
  const boxes = h("div.boxes");
  const element = h("div.photo", boxes);
  const shown = showUpright(image, file)
    .catch(() => null) // the request that the photo is for reports what is wrong with it
    .then((scale) => {
      element.prepend(scale ? image : h("p.unshown", h("strong", file.name), "No preview"));
      if (scale) element.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
      return scale;
    });

  async function mark(marks) {
    const scale = await shown;
    if (scale) place(boxes, marks, image.naturalWidth * scale, image.naturalHeight * scale);
  }
  return { element, shown, mark };
}

/** Fill `layer`, which covers a photo of the given size, with the elements of `{box, element}` pairs. */
export function place(layer, marks, across, down) {
  for (const { box, element } of marks) {
    const shares = {
      left: box.x / across,
      top: box.y / down,
      width: box.width / across,
      height: box.height / down,
    };
    for (const [name, share] of Object.entries(shares)) element.style[name] = `${100 * share}%`;
    // With these the stylesheet keeps the label inside the photo.
    element.style.setProperty("--middle", `${100 * (shares.left + shares.width / 2)}cqw`);
    element.style.setProperty("--below", `${100 * (1 - shares.top - shares.height)}cqh`);
  }
  fill(
    layer,
    marks.map(({ element }) => element),
  );
}

let cutting = Promise.resolve(); // one at a time, so that only one whole photo is decoded

/** The square around a box of a file. */
export function cutOut(file, { x, y, width, height }) {
  const [canvas, image] = [h("canvas", { width: CUT_SIDE, height: CUT_SIDE }), h("img")];
  const frame = h("span.thumbnail", canvas);
  const side = 1.3 * Math.max(width, height);
  const square = [x + (width - side) / 2, y + (height - side) / 2, side, side];
  cutting = cutting
    .then(() => showUpright(image, file))
    .then((scale) =>
      canvas.getContext("2d").drawImage(image, ...square.map((n) => n / scale), 0, 0, CUT_SIDE, CUT_SIDE),
    )
    .catch(() => canvas.replaceWith(h("small", "No preview")));
  return frame;
}

/** Let the user choose among a photo's faces. Resolves to a box. */
export function pickFace(file, boxes) {
  return modal(
    "Choose a face",
    (close) => {
      const photo = photoView(file);
      const ordered = boxes.toSorted((a, b) => a.x - b.x);
      photo.mark(
        ordered.map((box, n) => ({
          box,
          element: button(h("span", `Face ${n + 1}`), () => close(box), "box"),
        })),
      );
      return [h("p.muted", h("bdi", file.name), " shows several people."), photo.element];
    },
    "medium",
  );
}

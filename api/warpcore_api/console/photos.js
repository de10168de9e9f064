// Showing photos, stored faces and the boxes on them.

import { galleryPath, send } from "./api.js";
import { modal } from "./dialogs.js";
import { button, h } from "./dom.js";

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
  send("GET", `${galleryPath(gallery)}/faces/${faceId}/image`, {}, signal)
    .then(async (response) => {
      if (await display(image, await response.blob())) frame.append(image);
    })
    .catch((error) => frame.append(h("small", { title: error.message }, "No image")));
  return frame;
}

/** A photo, and `mark`, which lays `{box, element}` pairs over it. */
export function photoView(file) {
  const image = h("img", { alt: file.name });
  const boxes = h("div.boxes");
  const element = h("div.photo", boxes);
  const shown = display(image, file).then((decoded) => {
    const excuse = h("p.unshown", h("strong", file.name), "No preview in this browser");
    element.prepend(decoded ? image : excuse);
    if (decoded) element.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
    return decoded;
  });

  async function mark(marks) {
    // Without the photo's size, the boxes still show where the faces are in relation to each other.
    const extent = (start, length) => 1.15 * Math.max(...marks.map(({ box }) => box[start] + box[length]));
    const [across, down] = (await shown)
      ? [image.naturalWidth, image.naturalHeight]
      : [extent("x", "width"), extent("y", "height")];
    for (const { box, element } of marks) {
      const shares = {
        left: box.x / across,
        top: box.y / down,
        width: box.width / across,
        height: box.height / down,
      };
      for (const [name, share] of Object.entries(shares)) element.style[name] = `${100 * share}%`;
      // The distance to the photo's lower edge, in box heights, keeps the label inside the photo.
      element.style.setProperty("--room", `${(100 * (down - box.y)) / box.height}%`);
    }
    boxes.replaceChildren(...marks.map(({ element }) => element));
  }
  return { element, mark };
}

/** Let the user choose among the boxes that a `several_faces` detail lists. Resolves to a `box` field. */
export function pickFace(file, detail) {
  return modal(
    "Choose a face",
    (close) => {
      const photo = photoView(file);
      const marks = [...detail.matchAll(/(-?\d+),(-?\d+),(\d+),(\d+)/g)].map(([text, ...numbers], index) => {
        const [x, y, width, height] = numbers.map(Number);
        const element = button(h("span", `Face ${index + 1}`), () => close(text), "box");
        return { box: { x, y, width, height }, element };
      });
      photo.mark(marks);
      return [h("p.muted", h("bdi", file.name), " shows several people."), photo.element];
    },
    "medium",
  );
}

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

/** Show a file as the service sees it. Resolves to the file's pixels per pixel shown, or to nothing. */
async function showUpright(image, file) {
  // JPEG is the one format that every browser shows, and turns as its EXIF tag says.
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  if (first === 0xff && second === 0xd8) return (await display(image, file)) && 1;
  const reply = await send("POST", "v1/preview", { image: file });
  return (await display(image, await reply.blob())) && Number(reply.headers.get("image-scale"));
}

/** A photo, and `mark`, which lays `{box, element}` pairs over it. */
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
    if (!scale) return;
    const [across, down] = [image.naturalWidth * scale, image.naturalHeight * scale];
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

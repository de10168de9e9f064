// The boxes around a photo's faces, with labels that cover no face.

import { fill, h } from "./dom.js";

// Where a label may go, best first. A brief label has only the face's number; the last one sits on a corner.
const PLACES = ["below", "above", "below brief", "above brief", "corner brief"];
const OVERHANG = 24; // pixels by which a label may leave the photo, for which the stylesheet leaves room

export const boxField = ({ x, y, width, height }) => [x, y, width, height].join();

/** The mark for the face of a search's result, numbered from 1. */
export const outline = ({ box, decision, match }, index) => ({
  box,
  element: h(`div.box.${decision}`, h("span", `${index + 1}`, match && h("i", " · ", h("bdi", match)))),
});

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/** Returns an `element` to lay over a photo, and `place`, which fills it with `{box, element}` marks. */
export function boxLayer() {
  const layer = h("div.boxes");

  function arrangeLabels() {
    const photo = layer.getBoundingClientRect();
    const taken = [...layer.children].map((box) => box.getBoundingClientRect());
    for (const label of layer.querySelectorAll(".box > span")) {
      PLACES.some((place) => {
        label.className = place;
        const room = label.getBoundingClientRect();
        const inSight = room.top >= photo.top - OVERHANG && room.bottom <= photo.bottom + OVERHANG;
        return inSight && !taken.some((other) => overlap(room, other));
      });
      taken.push(label.getBoundingClientRect());
    }
  }

  function place(marks, across, down) {
    for (const { box, element } of marks) {
      const shares = {
        left: box.x / across,
        top: box.y / down,
        width: box.width / across,
        height: box.height / down,
      };
      for (const [name, share] of Object.entries(shares)) element.style[name] = `${100 * share}%`;
      // With this the stylesheet keeps the label between the photo's sides.
      element.style.setProperty("--middle", `${100 * (shares.left + shares.width / 2)}cqw`);
    }
    fill(
      layer,
      marks.map(({ element }) => element),
    );
    arrangeLabels();
  }

  new ResizeObserver(arrangeLabels).observe(layer);
  return { element: layer, place };
}

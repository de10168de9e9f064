// The controls that searches share: which gallery, and how strict.

import { empty, h, select } from "./dom.js";
import { galleryIds, may } from "./rights.js";

const LAST_GALLERY = "warpcore.gallery";
const RATES = [
  ["0.001", "Strict: 0.1%"],
  ["", "Normal: 1%"],
  ["0.05", "Lenient: 5%"],
];

/** A control whose value is a gallery's id: the one asked for, or else the last one used. Null if there is none. */
export async function galleryChoice(asked, signal) {
  const ids = await galleryIds(signal);
  if (asked && ids && !ids.includes(asked)) throw new Error(`There is no gallery named ${asked}.`);
  if (ids?.length === 0) return null;
  const value = asked || sessionStorage.getItem(LAST_GALLERY);
  const control = ids ? select(ids, value) : h("input", { value, autocapitalize: "none" });
  const remember = () => sessionStorage.setItem(LAST_GALLERY, control.value);
  control.addEventListener("input", remember);
  remember();
  return control;
}

/** Keep a gallery control's value in the address of a view, so that a reload finds it. */
export function keepInAddress(view, gallery, signal) {
  const write = () =>
    history.replaceState(history.state, "", `#/${view}/${encodeURIComponent(gallery.value)}`);
  gallery.addEventListener("input", write);
  if (!signal.aborted) write();
}

export const noGallery = () =>
  h(
    "div.card",
    empty(
      "There is no gallery yet",
      may("enroll", "admin")
        ? h("a", { href: "#/galleries" }, "Create a gallery")
        : "Ask an administrator for one.",
    ),
  );

/** A control whose value is a search's `false_match_rate`. */
export const strictness = () => select(RATES, "", { title: "How often a stranger may be named" });

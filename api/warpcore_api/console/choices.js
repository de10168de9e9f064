// The controls that searches share: which gallery, and how strict.

import { h } from "./dom.js";
import { galleryIds } from "./rights.js";

const LAST_GALLERY = "warpcore.gallery";
const RATES = { "Strict: 0.1%": 0.001, "Normal: 1%": "", "Lenient: 5%": 0.05 };

export const select = (names, current) =>
  h(
    "select",
    names.map((name) => h("option", { selected: name === current }, name)),
  );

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

/** A control whose value is a search's `false_match_rate`. */
export const strictness = () =>
  h(
    "select",
    { title: "How often a stranger may be named" },
    Object.entries(RATES).map(([label, value]) => h("option", { value, selected: !value }, label)),
  );

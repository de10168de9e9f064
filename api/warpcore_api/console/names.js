// An input for a person's name, which suggests those that the gallery has.

import { galleryPath, get } from "./api.js";
import { fill, h } from "./dom.js";
import { may } from "./rights.js";

const SUGGESTIONS = 8;
let lists = 0;

/** Returns `{input, suggestions}`; both belong in the page. */
export function nameInput(gallery, attributes = {}) {
  const suggestions = h("datalist", { id: `names-${lists++}` });
  const input = h("input", { list: suggestions.id, autocomplete: "off", oninput: suggest, ...attributes });
  let asking;

  async function suggest() {
    if (!may("read")) return;
    asking?.abort();
    const { signal } = (asking = new AbortController());
    const query = { q: input.value.trim() || null, limit: SUGGESTIONS };
    // A name can be typed without suggestions.
    const found = await get(`${galleryPath(gallery)}/identities`, query, signal).catch(() => null);
    if (found)
      fill(
        suggestions,
        found.identities.map(({ identity }) => h("option", { value: identity })),
      );
  }
  return { input, suggestions };
}

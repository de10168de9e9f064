// Asking for a person's name, and suggesting those that the gallery has.

import { galleryPath, get } from "./api.js";
import { modal } from "./dialogs.js";
import { Outlet, busy, field, fill, form, h } from "./dom.js";
import { may } from "./rights.js";

const SUGGESTIONS = 8;
let lists = 0;

/** Returns `{input, suggestions}`; both belong in the page. `gallery()` gives the id of the gallery. */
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
    const found = await get(`${galleryPath(gallery())}/identities`, query, signal).catch(() => null);
    if (found)
      fill(
        suggestions,
        found.identities.map(({ identity }) => h("option", { value: identity })),
      );
  }
  return { input, suggestions };
}

/** Ask for a name until `save(name)` resolves to something true. Resolves to true then. */
export const askForName = (gallery, { title, action, value, label = "New name", picture }, save) =>
  modal(title, (close, signal, hold) => {
    const name = nameInput(() => gallery, { value, required: true, autofocus: true });
    const status = new Outlet(signal);
    const run = () =>
      status.load(busy("Saving…"), async () => {
        if (await hold(save(name.input.value.trim()))) close(true);
      });
    const submit = h("div.row.end", h("button.primary", action));
    return form("stack", run, picture, field(label, name.input), name.suggestions, status.element, submit);
  });

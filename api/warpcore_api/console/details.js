// The details of a person or a face, which the API calls metadata.

import { send } from "./api.js";
import { modal } from "./dialogs.js";
import { Outlet, busy, button, fill, form, h, replace } from "./dom.js";

const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? "nothing"));

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export const detailsView = (metadata) =>
  Object.entries(metadata).map(([name, value]) => h("p", h("bdi.muted", name), " ", h("bdi", asText(value))));

/** What is typed is text, unless it replaces a number or the like and still reads as one. */
function typedValue(text, before) {
  if (typeof before === "string") return text;
  try {
    const value = JSON.parse(text);
    return typeof value === "number" ? JSON.rawJSON(text.trim()) : value;
  } catch {
    return text;
  }
}

/** Returns `{element, show, read}` for a table of names and values, which go in and out as a Map. */
function detailsTable() {
  const element = h("div.stack");
  const readers = new WeakMap();

  function row([name, value] = ["", ""]) {
    const inputs = [
      h("input", { "aria-label": "Detail", placeholder: "Detail", value: name }),
      h("input", { "aria-label": "Value", placeholder: "Value", value: asText(value) }),
    ];
    const shown = inputs[1].value;
    const line = h(
      "div.detail",
      inputs,
      button("−", () => replace(line), "icon", { "aria-label": "Remove this detail", title: "Remove" }),
    );
    readers.set(line, () => [
      inputs[0].value,
      inputs[1].value === shown ? value : typedValue(inputs[1].value, value),
    ]);
    return line;
  }

  function read() {
    const pairs = [...element.children]
      .map((line) => readers.get(line)())
      .filter(([name, value]) => name || value);
    const details = new Map(pairs);
    if (details.has("")) throw new Error("Each value needs a name beside it.");
    if (details.size < pairs.length) throw new Error("Two details have the same name.");
    return details;
  }

  const add = () => element.appendChild(row()).firstChild.focus();
  return {
    element,
    add,
    read,
    show: (details) => fill(element, details.size ? [...details].map(row) : row()),
  };
}

/**
 * Edit the details that `load()` resolves to, and PATCH them to `path` with `fields`. Only the user's own changes
 * are applied, to the details as they are when saving.
 */
export const editDetails = (load, path, fields) =>
  modal("Details", (close, signal, hold) => {
    const [body, status, table] = [new Outlet(signal), new Outlet(signal), detailsTable()];
    const stored = async () => new Map(Object.entries((await load()).metadata));
    let base;

    async function save() {
      const [mine, theirs] = [table.read(), await stored()];
      const differs = (one, other) => (name) => !same(one.get(name), other.get(name));
      const edited = [...new Set([...base.keys(), ...mine.keys()])].filter(differs(base, mine));
      const clashes = edited.filter(differs(base, theirs)).filter(differs(mine, theirs));
      const merged = new Map(theirs);
      for (const name of edited) mine.has(name) ? merged.set(name, mine.get(name)) : merged.delete(name);
      if (clashes.length) {
        base = theirs;
        table.show(merged);
        const what = clashes.map((name) => `${name} to ${asText(theirs.get(name))}`).join(", ");
        throw new Error(`Meanwhile someone else has set ${what}. Save again to put yours in its place.`);
      }
      const [metadata, expected_metadata] = [merged, theirs].map((map) =>
        JSON.stringify(Object.fromEntries(map)),
      );
      await send("PATCH", path, { ...fields, metadata, expected_metadata });
      close(true);
    }

    body
      .load(busy("Loading…"), async () => {
        table.show((base = await stored()));
        const actions = h("div.row.end", button("Add a detail", table.add), h("button.primary", "Save"));
        return form(
          "stack",
          () => status.load(busy("Saving…"), () => hold(save())),
          table.element,
          status.element,
          actions,
        );
      })
      .then(() => body.element.querySelector("input")?.focus());
    return body.element;
  });

// Listing, making and revoking keys.

import { get, send } from "./api.js";
import { confirmDeletion, modal } from "./dialogs.js";
import { Outlet, busy, button, day, empty, field, form, h, joined, nameLabel, replace } from "./dom.js";
import { Listing } from "./lists.js";
import { rights } from "./rights.js";

const SCOPES = {
  identify: "search and compare photos, and run a kiosk",
  enroll: "add, rename and merge people",
  read: "list people and visits, see faces and export",
  delete: "erase people and galleries",
  admin: "manage keys and read the audit trail",
};

export function keyList(changed, signal) {
  function line({ id, name, scopes, galleries, expires }) {
    async function revoke() {
      const consequence = [h("bdi", name), " will stop working at once."];
      if (await confirmDeletion("Delete this key?", consequence, () => send("DELETE", `v1/keys/${id}`)))
        changed();
    }
    const reach = [
      scopes.join(", "),
      galleries?.join(", ") ?? "all galleries",
      expires && `until ${day(expires)}`,
    ];
    return h(
      "div.line",
      h("span", nameLabel(name), h("small", joined(reach, " · "))),
      button("Revoke", revoke, "danger"),
    );
  }
  const page = async (_, task) => ({ tiles: (await get("v1/keys", {}, task)).keys.map(line) });
  return new Listing(
    signal,
    page,
    () => empty("No named keys yet", "Give each device or program its own."),
    "lines",
  );
}

/** Returns `{element, chosen}` for a group of tick boxes, given as `[value, label]` pairs. */
function ticks(legend, choices, ...first) {
  const boxes = choices.map(([value]) => h("input", { type: "checkbox", value }));
  const labels = choices.map(([, label], n) => h("label.tick", boxes[n], h("span", label)));
  return {
    element: h("fieldset", h("legend", legend), first, h("div.scrolling", labels)),
    chosen: () => boxes.filter(({ checked }) => checked).map(({ value }) => value),
  };
}

/** Returns `{element, chosen}` for the galleries of a key. `ids` is null if this key may not list them. */
function galleryPicker(ids) {
  if (!ids) {
    const names = h("input", { placeholder: "All, or names with commas between" });
    return { element: field("Galleries", names), chosen: () => names.value.match(/[^\s,]+/g) };
  }
  const all = !rights.galleries && h("input", { type: "checkbox", checked: true });
  const some = ticks(
    "Galleries",
    ids.map((id) => [id, id]),
    all && h("label.tick", all, "All, also future ones"),
  );
  some.element.addEventListener("change", ({ target }) => {
    if (!all || !target.checked) return;
    for (const box of some.element.querySelectorAll("input"))
      if ((box === all) !== (target === all)) box.checked = false;
  });
  function chosen() {
    if (!all.checked && !some.chosen().length) throw new Error("Choose at least one gallery.");
    return all.checked ? null : some.chosen();
  }
  return { element: some.element, chosen };
}

function secretView(key) {
  const secret = h("input", { readonly: true, value: key });
  const copy = button(
    "Copy",
    () => {
      secret.select();
      // Unlike `navigator.clipboard`, this also works without HTTPS.
      if (document.execCommand("copy")) copy.textContent = "Copied";
    },
    "primary",
  );
  return h("div.inline.secret", field("Copy the key now. It is never shown again.", secret), copy);
}

export const newKey = (galleryIds) =>
  modal("New key", (close, signal, hold) => {
    const name = h("input", { required: true, autofocus: true, placeholder: "such as front door" });
    const scopes = ticks(
      "It may",
      Object.entries(SCOPES).map(([scope, what]) => [scope, [h("b", scope), `: ${what}`]]),
    );
    const galleries = galleryPicker(galleryIds);
    const expires = h("input", { type: "datetime-local" });
    const status = new Outlet(signal);
    const create = () =>
      status.load(busy("Creating…"), async () => {
        if (!scopes.chosen().length) throw new Error("Choose at least one thing that the key may do.");
        const fields = {
          name: name.value,
          scopes: scopes.chosen(),
          galleries: galleries.chosen()?.join(),
          expires: expires.value && new Date(expires.value).toISOString(),
        };
        const shown = secretView((await (await hold(send("POST", "v1/keys", fields))).json()).key);
        replace(body, shown);
        shown.querySelector("button").focus();
      });
    const body = form(
      "stack",
      create,
      field("Name", name),
      scopes.element,
      galleries.element,
      field("Expires (optional)", expires),
      status.element,
      h("div.row.end", h("button.primary", "Create")),
    );
    return body;
  });

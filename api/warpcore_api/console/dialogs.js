// Modal dialogs. The browser keeps the focus inside one, and closes it on Escape.

import { Outlet, busy, button, field, form, h } from "./dom.js";

/** Show `build(close, signal)`, and resolve to what is passed to `close`, if anything. */
export function modal(title, build, kind = "narrow") {
  const lifetime = new AbortController();
  const dialog = h(`dialog.${kind}`, { "aria-label": title });
  let answer;
  function close(value) {
    answer = value;
    dialog.close();
  }
  const dismiss = button("×", () => close(), "icon", { "aria-label": "Close" });
  dialog.append(
    h("header", h("h2", h("bdi", title)), dismiss),
    h("div.stack", build(close, lifetime.signal)),
  );
  addEventListener("hashchange", () => close(), { signal: lifetime.signal });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      lifetime.abort();
      dialog.remove();
      resolve(answer);
    });
  });
}

/** Ask, then run `erase`. Resolves to true once that has succeeded. */
export function confirmDeletion(title, consequence, erase) {
  return modal(title, (close, signal) => {
    const status = new Outlet(signal);
    const run = () => status.load(busy("Deleting…"), () => erase().then(() => close(true)));
    const cancel = button("Cancel", () => close(), "plain", { autofocus: true });
    return [
      h("p", consequence, " This cannot be undone."),
      status.element,
      h("div.row.end", cancel, button("Delete", run, "destroy")),
    ];
  });
}

export function askForKey(refused) {
  const input = h("input", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  return modal("This service needs its API key", (close) =>
    form(
      "stack",
      () => close(input.value.trim()),
      h("p.muted", "Enter the value of WARPCORE_API_KEY. It is kept until you close this tab."),
      refused && h("p.problem", { role: "alert" }, "That key was refused."),
      field("API key", input),
      h("div.row.end", h("button.primary", "Unlock")),
    ),
  );
}

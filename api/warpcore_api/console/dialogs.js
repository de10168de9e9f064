// Modal dialogs. The browser keeps the focus inside one, and closes it on Escape.

import { Outlet, busy, button, field, form, h } from "./dom.js";

const DOUBLE_TAP_MS = 500;

/**
 * Show `build(close, signal, hold)`, and resolve to what is passed to `close`, if anything.
 * `hold(promise)` keeps the user from dismissing the dialog during a change that cannot be called back.
 */
export function modal(title, build, kind = "narrow") {
  const lifetime = new AbortController();
  const dialog = h(`dialog.${kind}`, { "aria-label": title });
  let answer, held;
  function close(value) {
    answer = value;
    dialog.close();
  }
  function hold(work) {
    const buttons = dialog.querySelectorAll("button");
    const disable = (disabled) => buttons.forEach((control) => Object.assign(control, { disabled }));
    disable(true);
    return (held = work.finally(() => disable((held = false))));
  }
  dialog.addEventListener("cancel", (event) => held && event.preventDefault());
  const dismiss = button("×", () => close(), "icon", { "aria-label": "Close" });
  dialog.append(
    h("header", h("h2", h("bdi", title)), dismiss),
    h("div.stack", build(close, lifetime.signal, hold)),
  );
  addEventListener("hashchange", () => close(), { signal: lifetime.signal });
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", async () => {
      lifetime.abort();
      dialog.remove();
      await Promise.allSettled([held]); // a browser lets a second Escape through
      resolve(answer);
    });
  });
}

/** Ask, then run `erase`. Resolves to true once that has succeeded. */
export function confirmDeletion(title, consequence, erase) {
  return modal(title, (close, signal, hold) => {
    const status = new Outlet(signal);
    const run = () => status.load(busy("Deleting…"), () => hold(erase().then(() => close(true))));
    const confirm = button("Delete", run, "destroy", { disabled: true });
    setTimeout(() => (confirm.disabled = false), DOUBLE_TAP_MS);
    const cancel = button("Cancel", () => close(), "plain", { autofocus: true });
    return [
      h("p", consequence, " This cannot be undone."),
      status.element,
      h("div.row.end", cancel, confirm),
    ];
  });
}

export function askForKey(refused) {
  const input = h("input", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  return modal("This service needs its API key", (close) =>
    form(
      "stack",
      () => close(input.value.trim()),
      h("p.muted", "Enter a key that its administrator gave you. It is kept until you close this tab."),
      refused && h("p.problem", { role: "alert" }, "That key was refused."),
      field("API key", input),
      h("div.row.end", h("button.primary", "Unlock")),
    ),
  );
}

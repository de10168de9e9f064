// Modal dialogs. The browser keeps the focus inside one. Escape and Back close it.

import { Outlet, busy, button, field, focusMark, form, h } from "./dom.js";

const DOUBLE_TAP_MS = 500;

/**
 * Show `build(close, signal, hold)`, and resolve to what is passed to `close`, if anything.
 * `hold(promise)` keeps the user from dismissing the dialog during a change that cannot be called back.
 */
export function modal(title, build, kind = "narrow") {
  const lifetime = new AbortController();
  const dialog = h(`dialog.${kind}`, { "aria-label": title });
  const restoreFocus = focusMark();
  const { leave, left } = historyStep();
  let answer, held;
  function close(value) {
    answer = value;
    leave();
  }
  function hold(work) {
    const [buttons, refocus] = [dialog.querySelectorAll("button"), focusMark()];
    const disable = (disabled) => buttons.forEach((control) => Object.assign(control, { disabled }));
    disable(true);
    return (held = work.finally(() => {
      disable((held = false));
      refocus();
    }));
  }
  dialog.addEventListener("cancel", (event) => {
    event.preventDefault();
    if (!held) leave();
  });
  dialog.addEventListener("close", leave); // a browser lets a second Escape through
  const dismiss = button("×", leave, "icon", { "aria-label": "Close" });
  dialog.append(
    h("header", h("h2", h("bdi", title)), dismiss),
    h("div.stack", build(close, lifetime.signal, hold)),
  );
  document.body.append(dialog);
  dialog.showModal();
  return left.then(async () => {
    lifetime.abort();
    dialog.close();
    dialog.remove();
    restoreFocus();
    await Promise.allSettled([held]);
    return answer;
  });
}

/** Add an entry to the browser's history. `left` resolves once Back, `leave` or another address has left it. */
function historyStep() {
  const depth = () => history.state?.dialogs ?? 0;
  const [own, address, listening] = [depth() + 1, location.href, new AbortController()];
  let leaving = false;
  history.pushState({ ...history.state, dialogs: own }, "");
  const left = new Promise((resolve) => {
    function moved() {
      if (depth() >= own && location.href === address) return;
      leaving = true;
      listening.abort();
      resolve();
    }
    addEventListener("popstate", moved, { signal: listening.signal });
  });
  function leave() {
    if (!leaving) history.go(own - 1 - depth());
    leaving = true;
  }
  return { leave, left };
}

/**
 * Show `question`, which may be a promise, and run `change` if the user chooses `action`. Resolves to true once
 * that has succeeded. For a moment the choice is disabled, so that a double tap cannot make it.
 */
export function confirmChange(title, question, action, change, kind = "destroy") {
  return modal(title, (close, signal, hold) => {
    const [body, status] = [new Outlet(signal), new Outlet(signal)];
    const run = () => status.load(busy("Working…"), () => hold(change().then(() => close(true))));
    const confirm = button(action, run, kind, { disabled: true });
    body.load(busy("Loading…"), async () => {
      const content = await question;
      setTimeout(() => (confirm.disabled = false), DOUBLE_TAP_MS);
      return content;
    });
    const cancel = button("Cancel", () => close(), "plain", { autofocus: true });
    return [body.element, status.element, h("div.row.end", cancel, confirm)];
  });
}

export const confirmDeletion = (title, consequence, erase, picture) =>
  confirmChange(title, [picture, h("p", consequence, " This cannot be undone.")], "Delete", erase);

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

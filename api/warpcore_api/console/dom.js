// Building elements. Strings become text nodes, so a name is never read as markup.

const TYPING_PAUSE_MS = 400;

/** `h("p.note", {title: "…"}, ...children)`. Attributes are optional; `onclick` and the like add listeners. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, tag === "bdi" ? children.map(wrappable) : children);
}

/** A <bdi> holds a user's name or path, which may wrap after `_` or `/` rather than in the middle of a word. */
const wrappable = (text) => text.split(/(?<=[_/])/).map((part, n) => [n > 0 && h("wbr"), part]);

/** Replace an element's children. Lists are flattened, and false or missing entries left out. */
export function fill(element, ...children) {
  const restore = element.contains(document.activeElement) && focusMark();
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (restore) restore();
  return element;
}

/** Take an element out of the page, or put others in its place, without dropping the focus. */
export function replace(element, ...others) {
  const restore = element.contains(document.activeElement) && focusMark();
  element.replaceWith(...others);
  if (restore) restore();
}

/** Returns a function that puts the focus back where it is now or, if that has gone, on what enclosed it. */
export function focusMark() {
  const places = [];
  for (let at = document.activeElement; at && at !== document.body; at = at.parentElement) places.push(at);
  return () =>
    places.some((place) => {
      if (place.tabIndex < 0) place.tabIndex = -1;
      place.focus({ preventScroll: true });
      return place === document.activeElement;
    });
}

export const button = (label, onclick, kind = "plain", attributes = {}) =>
  h(`button.${kind}`, { type: "button", onclick, ...attributes }, label);

export const field = (label, control) => h("label.field", h("span", label), control);

export function form(kind, submit, ...children) {
  function onsubmit(event) {
    event.preventDefault();
    submit();
  }
  return h(`form.${kind}`, { onsubmit }, children);
}

export const heading = (title, subtitle, ...actions) =>
  h("div.heading", h("div", h("h1", { tabindex: -1 }, title), h("p.muted", subtitle)), h("div.row", actions));

export const empty = (title, ...hints) =>
  h(
    "div.empty",
    h("strong", title),
    hints.map((hint) => h("p", hint)),
  );

export const problem = (error) => h("p.problem", { role: "alert" }, error.message);

export const busy = (label, ...extras) => h("div.busy", { role: "status" }, h("span.spinner"), label, extras);

/** An `oninput` that runs `work` once typing pauses, and not during a click, whose target it might replace. */
export function afterTyping(work) {
  let timer;
  function wait() {
    timer = setTimeout(() => (document.querySelector("button:active") ? wait() : work()), TYPING_PAUSE_MS);
  }
  return ({ target }) => {
    clearTimeout(timer);
    if (target.matches("select")) work();
    else wait();
  };
}

/** Scroll to what would otherwise lie below the fold, as on a phone. */
export const reveal = (element) => element?.scrollIntoView({ block: "nearest" });

export const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

export const day = (time) => new Date(time).toLocaleDateString("en", { dateStyle: "medium" });

export const clock = (time) => new Date(time).toLocaleTimeString([], { timeStyle: "short" });

/** A list's entries with `separator` between them. False or missing ones are left out. */
export const joined = (entries, separator) =>
  entries.filter(Boolean).map((entry, n) => [n > 0 && separator, entry]);

/** A person's name. In a tile it shrinks until its longest word fits. */
export function nameLabel(name) {
  const label = h("bdi.name", name);
  label.style.setProperty("--letters", Math.max(...name.split(/[\s_/-]/).map(({ length }) => length + 1)));
  return label;
}

/** A drop-down list of `[value, label]` pairs, or of values that are their own labels. */
export const select = (choices, current, attributes = {}) =>
  h(
    "select",
    attributes,
    choices
      .map((choice) => (Array.isArray(choice) ? choice : [choice, choice]))
      .map(([value, label]) => h("option", { value, selected: value === current }, label)),
  );

/** A part of the page that shows the outcome of its latest task, and abandons earlier ones. */
export class Outlet {
  #task;

  constructor(signal, ...content) {
    this.element = h("div.stack", content);
    this.signal = signal;
    signal?.addEventListener("abort", () => this.#task?.abort());
  }

  show(...content) {
    this.#task?.abort();
    fill(this.element, content);
  }

  /** Show `waiting`, or what is there already if that is null. Then show what `work(signal)` returns, or its problem. */
  async load(waiting, work) {
    if (this.signal?.aborted) return;
    this.#task?.abort();
    if (waiting) fill(this.element, waiting);
    const { signal } = (this.#task = new AbortController());
    const content = await work(signal).catch(problem);
    if (!signal.aborted) fill(this.element, content);
  }
}

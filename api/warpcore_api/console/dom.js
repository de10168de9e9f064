// Building elements. Strings become text nodes, so a name is never read as markup.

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
  return fill(element, children);
}

/** Replace an element's children. Lists are flattened, and false or missing entries left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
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

const used = new Set(["cascade"]); // which the service compiles as it starts

/** For work that runs an algorithm. On its first use, the stylesheet reveals a hint once the wait has become long. */
export function computing(algorithm, label, ...extras) {
  const first = !used.has(algorithm) && used.add(algorithm);
  const hint = `If this is the service's first use of ${algorithm}, compiling it can take a minute.`;
  return busy(label, extras, first && h("small.patience", hint));
}

/** An `oninput` that runs `work` once typing pauses. `onchange` would fire on the next click, and swallow it. */
export function afterTyping(work) {
  let timer;
  return ({ target }) => {
    clearTimeout(timer);
    if (target.matches("select")) work();
    else timer = setTimeout(work, 400);
  };
}

export const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

export const day = (time) => new Date(time).toLocaleDateString("en", { dateStyle: "medium" });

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

  /** Show `waiting`, then what `work(signal)` returns, or its problem. */
  async load(waiting, work) {
    if (this.signal?.aborted) return;
    this.show(waiting);
    const { signal } = (this.#task = new AbortController());
    const content = await work(signal).catch(problem);
    if (!signal.aborted) fill(this.element, content);
  }
}

/** A grid of tiles with a button for the next page. `page(after)` gives `{tiles, next}`. */
export async function paged(page, signal, kind = "tiles") {
  const grid = h(`div.${kind}`);
  const footer = new Outlet(signal);
  async function extend(after) {
    const { tiles, next } = await page(after);
    grid.append(...tiles);
    if (after) (tiles[0]?.querySelector("button") ?? tiles[0])?.focus();
    return next && button("Show more", () => footer.load(busy("Loading…"), () => extend(next)), "more");
  }
  footer.show(await extend());
  return grid.childElementCount ? [grid, footer.element] : null;
}

// Lists that come a page at a time. `page(after, signal)` gives `{tiles, next}`.

import { Outlet, busy, button, h } from "./dom.js";

/** A grid of at least `wanted` tiles, if there are so many, with a button for more. Null if there are none. */
export async function paged(page, signal, kind = "tiles", wanted = 0) {
  const grid = h(`div.${kind}`);
  const footer = new Outlet(signal);
  async function extend(after) {
    const { tiles, next } = await page(after, signal);
    grid.append(...tiles);
    if (next && grid.childElementCount < wanted) return extend(next);
    if (after) (tiles[0]?.querySelector("button") ?? tiles[0])?.focus();
    return next && button("Show more", () => footer.load(busy("Loading…"), () => extend(next)), "more");
  }
  footer.show(await extend());
  return grid.childElementCount ? [grid, footer.element] : null;
}

/** A `page` over entries that are at hand. */
export const slices =
  (entries, size, tile) =>
  (from = 0, signal) => ({
    tiles: entries.slice(from, from + size).map((entry) => tile(entry, signal)),
    next: from + size < entries.length && from + size,
  });

/** A paged list that can be fetched again. `nothing()` stands in for an empty one. */
export class Listing {
  #outlet;
  #fetch;

  constructor(signal, page, nothing, kind = "tiles") {
    this.#outlet = new Outlet(signal);
    this.element = this.#outlet.element;
    this.#fetch = (wanted) => async (task) => (await paged(page, task, kind, wanted)) ?? nothing();
  }

  /** Show the first page. */
  load = () => this.#outlet.load(busy("Loading…"), this.#fetch(0));

  /** Bring all that is shown up to date, in place. The focus stays on a tile, which is known by its `title`. */
  async reload(title = document.activeElement.title) {
    const tiles = () => [...this.element.querySelectorAll(".tile, .line")];
    await this.#outlet.load(null, this.#fetch(tiles().length));
    if (title && document.activeElement === this.element)
      tiles()
        .find((tile) => tile.title === title)
        ?.focus({ preventScroll: true });
  }
}

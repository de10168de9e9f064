// Choosing the view from the address: #/galleries[/id], #/identify[/id] or #/compare.

import { readyCrops } from "./api.js";
import { compareView } from "./compare.js";
import { Outlet, busy, button, h, heading, problem } from "./dom.js";
import { galleriesView } from "./galleries.js";
import { galleryView } from "./gallery.js";
import { identifyView } from "./identify.js";

const READY_CROPS = "warpcore.readyCrops";
const VIEWS = {
  galleries: (id, signal) => (id ? galleryView(id, signal) : galleriesView(signal)),
  identify: identifyView,
  compare: compareView,
};
const page = new Outlet();

const failure = (error) => [
  heading("This page cannot be shown"),
  problem(error),
  h("div.row", button("Try again", route, "primary")),
];

async function route(event) {
  const [, asked, id] = location.hash.split("/");
  const name = Object.hasOwn(VIEWS, asked) ? asked : "galleries";
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  await page.load(busy("Loading…"), (signal) => VIEWS[name](id, signal).catch(failure));
  const title = page.element.querySelector("h1");
  if (title) document.title = `${title.textContent} · warpcore`;
  if (event) title?.focus();
}

readyCrops.checked = sessionStorage.getItem(READY_CROPS) === "true";
readyCrops.addEventListener("change", () => sessionStorage.setItem(READY_CROPS, readyCrops.checked));
// This allows drops, and keeps the browser from opening a file that misses its drop zone.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
addEventListener("hashchange", route);
document.querySelector("main").append(page.element);
route();

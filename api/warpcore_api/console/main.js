// Choosing the view from the address: #/VIEW[/GALLERY][?QUERY].

import { accessView } from "./access.js";
import { hasKey, readyCrops } from "./api.js";
import { compareView } from "./compare.js";
import { Outlet, busy, button, h, heading, problem } from "./dom.js";
import { galleriesView } from "./galleries.js";
import { galleryView } from "./gallery.js";
import { identifyView } from "./identify.js";
import { kioskView } from "./kiosk.js";
import { manyPhotosView } from "./many.js";
import { loadRights, may } from "./rights.js";
import { forgetThumbnails } from "./thumbnails.js";
import { visitsView } from "./visits.js";

const READY_CROPS = "warpcore.readyCrops";
const VIEWS = {
  galleries: { needs: "read", show: (id, signal) => (id ? galleryView(id, signal) : galleriesView(signal)) },
  identify: { needs: "identify", show: identifyView },
  photos: { needs: "identify", show: manyPhotosView },
  compare: { needs: "identify", show: compareView },
  kiosk: { needs: "identify", show: kioskView },
  visits: { needs: "read", show: visitsView },
  access: { needs: "admin", show: accessView },
};
const lock = document.getElementById("lock");
const page = new Outlet();

const failure = (error) => [
  heading("This page cannot be shown"),
  problem(error),
  h("div.row", button("Try again", route, "primary")),
];

async function view(signal) {
  await loadRights(signal);
  const [path, query] = location.hash.split("?");
  const [, asked, id] = path.split("/");
  const allowed = Object.keys(VIEWS).filter((name) => may(VIEWS[name].needs));
  const name = allowed.includes(asked) ? asked : allowed[0];
  lock.hidden = !hasKey();
  for (const link of document.querySelectorAll("nav a[href^='#']")) {
    link.hidden = !allowed.includes(link.hash.slice(2));
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  if (!name) throw new Error("The console needs a key that may read, identify or administer.");
  return VIEWS[name].show(name === asked ? id : undefined, signal, new URLSearchParams(query));
}

async function route(event) {
  forgetThumbnails();
  await page.load(busy("Loading…"), (signal) => view(signal).catch(failure));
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
// A double click is one click. Its second half would hit whichever button has taken the first one's place.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
lock.addEventListener("click", () => {
  sessionStorage.clear();
  location.reload(); // which also drops the reports that the page holds
});
addEventListener("hashchange", route);
document.querySelector("main").append(page.element);
route();

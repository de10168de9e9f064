// The view of a gallery's visits: who came on a day, and when.

import { galleryPath, get, send } from "./api.js";
import { galleryChoice, keepInAddress, noGallery } from "./choices.js";
import {
  Outlet,
  afterTyping,
  busy,
  button,
  clock,
  count,
  empty,
  field,
  fill,
  h,
  heading,
  joined,
  nameLabel,
} from "./dom.js";
import { downloadReply } from "./files.js";
import { Listing, slices } from "./lists.js";
import { visitorList } from "./visitors.js";

const LINES = 50; // shown at a time
const NAMELESS = { no_match: "Unknown", not_live: "A picture, or a failed challenge" };

/** Today's date in the user's time zone, as a date input takes it. */
const today = () => new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString().slice(0, 10);

const period = (from, to) => joined([...new Set([from, to].map(clock))], " – ");

const line = (who, note, when) =>
  h("div.line", { tabindex: -1 }, h("span", who, h("small", note)), h("span.when", when));

const personLine = ({ identity, first, last, visits }) =>
  line(nameLabel(identity), count(visits, "visit"), period(first, last));

const visitLine = ({ identity, decision, camera, start, end }) =>
  line(
    identity ? nameLabel(identity) : h("span.name.muted", NAMELESS[decision]),
    h("bdi", camera),
    end ? period(start, end) : `since ${clock(start)}`,
  );

export async function visitsView(asked, signal) {
  const gallery = await galleryChoice(asked, signal);
  const title = (...actions) =>
    heading("Visits", "Who came, and when. The kiosk and each watched camera log their visits.", ...actions);
  if (!gallery) return [title(), noGallery()];
  const date = h("input", { type: "date", value: today(), max: "9998-12-31" });
  const camera = h("select");
  const path = (list) => `${galleryPath(gallery.value)}/${list}`;

  function filters() {
    const [day, { timeZone }] = [date.value || today(), Intl.DateTimeFormat().resolvedOptions()];
    return { since: day, until: day, timezone: timeZone, camera: camera.value || null };
  }

  async function whoCame(from, task) {
    const { days } = await get(path("attendance"), filters(), task);
    return slices(days, LINES, personLine)(from);
  }

  async function everyVisit(after, task) {
    const { visits, next } = await get(
      path("visits"),
      { ...filters(), newest_first: true, after, limit: LINES },
      task,
    );
    return { tiles: visits.map(visitLine), next };
  }

  function section(name, list, listing) {
    const status = new Outlet(signal);
    const save = () =>
      status.load(busy("Fetching…"), async (task) =>
        downloadReply(await send("GET", path(list), { ...filters(), format: "csv" }, task)),
      );
    const header = h("header", h("h2", name), button("Download", save));
    return h("section.card.stack", { "aria-label": name }, header, status.element, listing.element);
  }

  async function listCameras(chosen) {
    const option = (value, label = value) => h("option", { value, selected: value === chosen }, label);
    const id = gallery.value;
    if (!chosen) fill(camera, option("", "All cameras"));
    const { cameras = [] } = await get(path("cameras"), {}, signal).catch(() => ({})); // the lists show the problem
    if (id === gallery.value)
      fill(
        camera,
        option("", "All cameras"),
        cameras.map((name) => option(name)),
      );
  }

  const people = new Listing(signal, whoCame, () => empty("Nobody enrolled was seen"), "lines");
  const visits = new Listing(signal, everyVisit, () => empty("No visits on this day"), "lines");
  const visitors = visitorList(() => gallery.value, refresh, signal);
  const lists = [people, visits, visitors];

  function refresh() {
    listCameras(camera.value);
    for (const list of lists) list.reload();
  }

  const load = () => lists.forEach((list) => list.load());
  gallery.addEventListener("input", () => listCameras());
  keepInAddress("visits", gallery, signal);
  listCameras();
  load();
  return [
    title(button("Refresh", refresh)),
    h(
      "div.card.filters",
      { oninput: afterTyping(load) },
      field("Gallery", gallery),
      field("Day", date),
      field("Camera", camera),
    ),
    h("div.halves", section("Who came", "attendance", people), section("Every visit", "visits", visits)),
    h(
      "section.card.stack",
      { "aria-label": "Unknown visitors" },
      h("h2", "Unknown visitors"),
      visitors.element,
    ),
  ];
}

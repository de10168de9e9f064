// Who is in each of many photos: the result of a batch search, to filter and to download.

import { outline } from "./boxes.js";
import { modal } from "./dialogs.js";
import { Outlet, busy, button, count, empty, field, h, select } from "./dom.js";
import { download, downloadTable } from "./files.js";
import { fileReports } from "./jobs.js";
import { Listing, slices } from "./lists.js";
import { cutOut, photoView } from "./photos.js";
import { worded } from "./wording.js";
import { zipped } from "./zip.js";

const FILES = 50; // shown at a time
const COLUMNS = ["file", "identity", "decision", "score", "x", "y", "width", "height", "error"];

/** The filter's choices, as `[label, the files that it keeps]`. */
function filters(files) {
  const people = new Map();
  for (const file of files)
    for (const name of new Set(file.results.map(({ match }) => match).filter(Boolean)))
      (people.get(name) ?? people.set(name, []).get(name)).push(file);
  return [
    ["Everyone", files],
    ...[...people].sort(([a], [b]) => a.localeCompare(b)),
    ["Someone unknown", files.filter(({ results }) => results.some(({ match }) => !match))],
    ["No usable face", files.filter(({ error }) => error)],
  ].filter(([, kept], n) => n === 0 || kept.length);
}

const rows = ({ file, results, error }) =>
  error
    ? [[file, ...Array(COLUMNS.length - 2), worded(error)]]
    : results.map(({ match, decision, candidates, box }) => [
        file,
        match,
        decision,
        candidates[0]?.score,
        box.x,
        box.y,
        box.width,
        box.height,
        null,
      ]);

async function enlarge(entry, { file, results }) {
  const photo = photoView(await entry.file);
  photo.mark(results.toSorted((a, b) => a.box.x - b.box.x).map(outline));
  modal(file, () => photo.element, "wide");
}

/** `entries` has the photos by path, if they are at hand. */
export async function foundView(job, entries, signal) {
  const files = await Array.fromAsync(fileReports(job, signal));
  const choices = filters(files);
  const filter = select(
    choices.map(([label, { length }], n) => [n, `${label} (${length})`]),
    0,
    { oninput: () => list.load() },
  );
  const kept = () => choices[filter.value][1];

  function line(report, task) {
    const { file, results, error } = report;
    const entry = entries?.get(file);
    const names = results.filter(({ match }) => match).map(({ match }) => h("bdi.badge.match", match));
    const unknown = results.length - names.length;
    const rest = error
      ? error.code === "no_face"
        ? "No face"
        : worded(error)
      : unknown && `${unknown} unknown`;
    return h(
      "div.line",
      { tabindex: -1 },
      entry &&
        button(cutOut(entry, null, task), () => enlarge(entry, report), "peek", {
          "aria-label": `Show ${file}`,
        }),
      h("bdi", file),
      h("span.row.end", names, rest && h("small", rest)),
    );
  }

  const list = new Listing(
    signal,
    (from, task) => slices(kept(), FILES, line)(from, task),
    () => empty("No photos"),
    "lines",
  );
  const status = new Outlet(signal);
  const saveTable = () => downloadTable([COLUMNS, ...kept().flatMap(rows)], `${job.gallery}-photos.csv`);
  const savePhotos = () =>
    status.load(busy("Packing…"), async (task) => {
      const photos = kept().map(({ file }) => entries.get(file));
      download(await zipped(photos.filter(Boolean), task), "photos.zip");
    });
  const { searched, skipped } = job.result;
  list.load();
  return h(
    "section.card.stack",
    h(
      "h2",
      `${count(searched, "photo")} searched in ${job.gallery}`,
      skipped > 0 && `, ${skipped} without a usable face`,
    ),
    h(
      "div.row.apart",
      field("Person", filter),
      h("div.row", button("Download list", saveTable), entries && button("Download photos", savePhotos)),
    ),
    status.element,
    list.element,
  );
}

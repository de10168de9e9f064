// Getting files from the user, as `{file, path}`, and giving files back.

import { button, fill, h, problem } from "./dom.js";

export const PHOTOS = "image/*,.heic,.heif,.avif,.tif,.tiff,.pgm,.ppm,.mpo";

/** A button that opens the file dialog. `attributes` are those of the file input. */
export function chooser(label, receive, attributes, kind = "plain") {
  const input = h("input", { type: "file", hidden: true, ...attributes });
  input.addEventListener("change", () => {
    const files = [...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));
    input.value = ""; // so that the same file can be chosen again
    if (files.length) receive(files);
  });
  return [button(label, () => input.click(), kind), input];
}

export function dropZone(receive, ...children) {
  const trouble = h("div.stack");
  const zone = h("div.drop", children, trouble);
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", async ({ dataTransfer }) => {
    zone.classList.remove("over");
    const items = [...dataTransfer.items].filter((item) => item.kind === "file");
    const files = (await Promise.all(items.map(dropped)).catch(() => null))?.flat();
    const message = files ? "There are no files in what was dropped." : "Some of these files cannot be read.";
    fill(trouble, !files?.length && problem({ message }));
    if (files?.length) receive(files);
  });
  return zone;
}

function dropped(item) {
  const entry = item.webkitGetAsEntry();
  if (entry?.isDirectory) return walk(entry);
  const file = item.getAsFile();
  return { file, path: file.name };
}

async function walk(entry) {
  if (entry.isFile) {
    return { file: await new Promise((...settle) => entry.file(...settle)), path: entry.fullPath.slice(1) };
  }
  const [reader, found] = [entry.createReader(), []];
  for (;;) {
    const batch = await new Promise((...settle) => reader.readEntries(...settle));
    if (!batch.length) return found.flat();
    found.push(...(await Promise.all(batch.map(walk))));
  }
}

/** Entries by the path that the service reports for them, which numbers those that share one. */
export function byPath(entries) {
  const [found, copies] = [new Map(), new Map()];
  for (const entry of entries) {
    const copy = (copies.get(entry.path) ?? 0) + 1;
    copies.set(entry.path, copy);
    found.set(copy > 1 ? entry.path.replace(/[^/]*$/, `(copy ${copy}) $&`) : entry.path, entry);
  }
  return found;
}

/** Save a reply of the service under the name that it gives. */
export async function downloadReply(response) {
  const [, name] = response.headers.get("content-disposition").match(/filename="(.+)"/);
  download(await response.blob(), name);
}

/** Save rows as CSV. A spreadsheet opens it as UTF-8, and runs no cell as a formula. */
export function downloadTable(rows, name) {
  const cell = (value) =>
    typeof value === "string" ? `"${value.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"` : value;
  download(
    new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell).join()}\r\n`)], { type: "text/csv" }),
    name,
  );
}

export function download(blob, name) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000); // the browser reads it after this task has ended
}

// The progress and report of one enrollment, of a photo or of thousands.

import { detect, galleryPath, send } from "./api.js";
import { patiently } from "./connection.js";
import { Outlet, busy, button, count, fill, h, problem, replace, reveal } from "./dom.js";
import { boxField, pickFace } from "./photos.js";
import { worded } from "./wording.js";

const FILE_REFUSALS = [413, 422]; // any other status would meet the next file too
const LISTED_FAILURES = 500;
const LISTED_PEOPLE = 30;

/** Dispatches an event named after a gallery when its faces have changed. */
export const changes = new EventTarget();

export class Batch {
  tally = { enrolled: 0, duplicates: 0, failed: 0 };
  detect = detect();
  #stop = new AbortController();
  signal = this.#stop.signal;
  #people = new Set();
  #notices = new Set();
  #state = h("span.badge", "Uploading");
  #bar = h("progress", { "aria-label": "Files done" });
  #summary = h("p.muted", { role: "status" });
  #added = h("p.added");
  #notes = h("div.stack");
  #failures = h("ul.failures");
  #action = button("Cancel", () => this.#act());

  constructor(gallery, title) {
    this.gallery = gallery;
    const header = h("header", h("h2", h("bdi", title)), this.#state, this.#action);
    const report = [this.#summary, this.#added, this.#notes, this.#failures];
    this.element = h("section.card.stack.batch", header, this.#bar, report);
  }

  #act() {
    if (this.#bar.isConnected) this.#stop.abort();
    else replace(this.element);
  }

  async run(work) {
    let state = "Finished";
    try {
      await work(this);
    } catch (error) {
      state = "Failed";
      if (!this.signal.aborted) this.element.append(problem(error));
    }
    this.#state.textContent = this.signal.aborted ? "Cancelled" : state;
    this.#action.textContent = "Dismiss";
    this.#bar.remove();
    this.#announce();
  }

  /** Run `work`, which leaving the page would break off. Meanwhile the browser asks before it leaves. */
  async uploading(work) {
    const warn = (event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    try {
      return await work();
    } finally {
      removeEventListener("beforeunload", warn);
    }
  }

  /** Show what `question(yes)` resolves to, if anything, until the user calls `yes` or cancels. */
  async ask(question) {
    const { promise, resolve } = Promise.withResolvers();
    this.signal.addEventListener("abort", resolve);
    const element = await question(resolve);
    if (!element || this.signal.aborted) return;
    this.#state.textContent = "Waiting";
    this.#bar.hidden = true;
    this.#bar.after(element);
    reveal(this.element);
    await promise;
    this.#bar.hidden = false;
    replace(element);
  }

  #announce() {
    const { enrolled, duplicates, failed } = this.tally;
    this.#summary.textContent = `${enrolled} enrolled, ${duplicates} already there, ${failed} failed`;
    const names = [...this.#people].slice(0, LISTED_PEOPLE).map((name, n) => [n > 0 && ", ", h("bdi", name)]);
    const more = this.#people.size - names.length;
    fill(this.#added, names.length > 0 && ["Added to ", names, more > 0 && ` and ${count(more, "other")}`]);
    if (!this.#bar.isConnected) changes.dispatchEvent(new Event(this.gallery));
  }

  advance(done, total) {
    Object.assign(this.#bar, { max: total || 1, value: done });
    this.#state.textContent = `${done} of ${total}`;
    this.#announce();
  }

  added(identity) {
    this.#people.add(identity);
  }

  /** Show a reason to check a name, once. */
  notice(text) {
    if (this.#notices.has(text) || this.#notices.size >= LISTED_PEOPLE) return;
    this.#notices.add(text);
    this.#notes.append(h("p", { role: "note" }, text));
  }

  async enroll(file, identity, box, signal) {
    const fields = { image: file, identity, detect: this.detect, box };
    // Cancelling ends a wait for the connection, but not a request, which may already have stored the face.
    const request = () => send("POST", `${galleryPath(this.gallery)}/faces`, fields);
    const { created, resembles } = await (await patiently(request, signal)).json();
    this.tally[created ? "enrolled" : "duplicates"]++;
    if (created) this.added(identity);
    for (const other of resembles)
      this.notice(`${identity} resembles ${other.identity}. If they are one person, merge them.`);
  }

  /** Enroll `{path, file, box}` photos as one person. */
  async enrollAll(photos, identity) {
    for (const [done, photo] of photos.entries()) {
      if (this.signal.aborted) return;
      this.advance(done, photos.length);
      await this.uploading(() => this.enroll(photo.file, identity, photo.box, this.signal)).catch((error) => {
        if (error === this.signal.reason) return;
        this.tally.failed++;
        if (!FILE_REFUSALS.includes(error.status)) throw error;
        this.fail({ ...photo, identity }, { code: error.code, detail: error.message });
      });
    }
  }

  /** List a failed file. If the file is at hand and shows several faces, offer to choose one. */
  fail({ path, file, identity }, failure) {
    const [row, status] = [h("li", h("bdi", path), h("span", worded(failure))), new Outlet()];
    const choose = () =>
      status.load(busy("Enrolling…"), async () => {
        // An import's report has no boxes, but the refusal of one photo has.
        const refusal = await this.enroll(file, identity).catch((error) => error);
        if (refusal && !refusal.boxes) throw refusal;
        const box = refusal && (await pickFace(file, refusal.boxes));
        if (refusal && !box) return;
        if (box) await this.enroll(file, identity, boxField(box));
        this.tally.failed--;
        replace(row);
        this.#announce();
      });
    if (failure.code === "several_faces")
      row.append(file ? button("Choose a face", choose) : "Add it by itself to choose one.", status.element);
    if (this.#failures.childElementCount < LISTED_FAILURES) this.#failures.append(row);
    else this.#failures.dataset.more = `Only the first ${LISTED_FAILURES} failures are listed.`;
  }
}

// The progress and report of one enrollment, of a photo or of thousands.

import { detect, galleryPath, send } from "./api.js";
import { patiently } from "./connection.js";
import { Outlet, busy, button, count, fill, h, joined, problem, replace, reveal } from "./dom.js";
import { boxField } from "./boxes.js";
import { pickFace } from "./photos.js";
import { worded } from "./wording.js";

const FILE_REFUSALS = [413, 422]; // any other status would meet the next file too
const LISTED_FAILURES = 500;
const LISTED_PEOPLE = 30;

/** Dispatches an event named after a gallery when its faces have changed. */
export const changes = new EventTarget();

export class Batch {
  tally = { enrolled: 0, duplicates: 0, failed: 0 };
  detect = detect();
  /** Whether a photo waits for the user to choose a face in it. */
  choiceOffered = false;
  ondismiss = () => {};
  #stop = new AbortController();
  signal = this.#stop.signal;
  #ended = false;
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
    if (!this.#ended) return this.#stop.abort();
    replace(this.element);
    this.ondismiss();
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
    this.#ended = true;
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

  /** Show what `question(answer)` resolves to, if anything, until the user calls `answer` or cancels. Returns the answer. */
  async ask(question) {
    const { promise, resolve } = Promise.withResolvers();
    this.signal.addEventListener("abort", () => resolve());
    const element = await question(resolve);
    if (!element || this.signal.aborted) return;
    this.#state.textContent = "Waiting";
    this.#bar.hidden = true;
    this.#bar.after(element);
    reveal(this.element);
    const answer = await promise;
    this.#state.textContent = "Working";
    this.#bar.hidden = false;
    replace(element);
    return answer;
  }

  #announce() {
    const { enrolled, duplicates, failed } = this.tally;
    this.#summary.textContent = `${enrolled} enrolled, ${duplicates} already there, ${failed} failed`;
    const names = [...this.#people].slice(0, LISTED_PEOPLE).map((name) => h("bdi", name));
    const more = this.#people.size - names.length;
    const whom = [joined(names, ", "), more > 0 && ` and ${count(more, "other")}`];
    fill(this.#added, names.length > 0 && ["Added to ", whom, ` in the gallery ${this.gallery}`]);
    if (this.#ended) changes.dispatchEvent(new Event(this.gallery));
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
    const fields = { image: await file, identity, detect: this.detect, box };
    // Cancelling ends a wait for the connection, but not a request, which may already have stored the face.
    const request = () => send("POST", `${galleryPath(this.gallery)}/faces`, fields);
    const { created, resembles } = await (await patiently(request, signal)).json();
    this.tally[created ? "enrolled" : "duplicates"]++;
    if (created) this.added(identity);
    for (const other of resembles)
      this.notice(`${identity} resembles ${other.identity}. If they are one person, merge them.`);
  }

  /** Enroll `{path, file, box}` photos as one person. A `file` may be a promise. */
  async enrollAll(photos, identity) {
    for (const [done, photo] of photos.entries()) {
      if (this.signal.aborted) return;
      this.advance(done, photos.length);
      await this.uploading(() => this.enroll(photo.file, identity, photo.box, this.signal)).catch((error) => {
        if (error === this.signal.reason) return;
        this.tally.failed++;
        if (!FILE_REFUSALS.includes(error.status) || error.code === "invalid_identity") throw error;
        this.fail(photo.path, identity, photo, { code: error.code, detail: error.message });
      });
    }
  }

  /** List a failed file. If its `entry` is at hand and shows several faces, offer to choose one. */
  fail(path, identity, entry, failure) {
    const [row, status] = [h("li", h("bdi", path), h("span", worded(failure))), new Outlet()];
    const purpose = [
      "The one you choose is enrolled as ",
      h("bdi", identity),
      ` in the gallery ${this.gallery}.`,
    ];
    const choose = () =>
      status.load(busy("Enrolling…"), async () => {
        const file = await entry.file;
        // An import's report has no boxes, but the refusal of one photo has.
        const refusal = await this.enroll(file, identity).catch((error) => error);
        if (refusal && !refusal.boxes) throw refusal;
        const box = refusal && (await pickFace(file, refusal.boxes, purpose));
        if (refusal && !box) return;
        if (box) await this.enroll(file, identity, boxField(box));
        this.tally.failed--;
        replace(row);
        this.#announce();
      });
    if (failure.code === "several_faces") {
      row.append(entry ? button("Choose a face", choose) : "Add it by itself to choose one.", status.element);
      this.choiceOffered = true;
    }
    if (this.#failures.childElementCount < LISTED_FAILURES) this.#failures.append(row);
    else this.#failures.dataset.more = `Only the first ${LISTED_FAILURES} failures are listed.`;
  }
}

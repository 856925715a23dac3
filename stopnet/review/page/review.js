// The state of the page, and all that a user can do. Each action finishes, and is saved, before the next one starts.
import * as server from "./server.js";
import { play, voiceBarStart } from "./sound.js";

export const LINES = ["closure", "burst", "voicing"];
export const GRID_SIZE = 12;
const NO_MARKS = { closure: null, burst: null, voicing: null };
const CEILINGS = [12000, Infinity, 5000, 8000]; // Hz
const WIDTHS = { narrowest: 0.02, usual: 0.35, widest: 4 }; // of a view, in seconds
const PLAYED = 0.3; // seconds on each side of a stop
const USUAL_LAG = 0.02; // seconds

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const draftOf = ({ marks, place, note }) => ({ marks, place, note });
const centredView = (centre, width) => ({ start: centre - width / 2, end: centre + width / 2 });

export function viewOf(stop) {
  const [start, end] = stop.focus;
  const width = Math.max(WIDTHS.usual, end - start + 0.16);
  return centredView((start + end) / 2, clamp(width, WIDTHS.narrowest, WIDTHS.widest));
}

function playStop({ stop, excerpt }) {
  if (excerpt) play(excerpt, stop.focus[0] - PLAYED, stop.focus[1] + PLAYED);
}

/** A stop with its sound. One whose sound cannot be had still comes, with the reason. */
async function load(position) {
  const stop = await server.getStop(position);
  const view = viewOf(stop);
  const sound = await server.getExcerpt(stop, view).then(
    (excerpt) => ({ excerpt }),
    (error) => ({ problem: error.message }),
  );
  return { stop, view, excerpt: null, problem: "", ...sound };
}

export class Review {
  about = null; // the progress, the rater and the places
  shown = null; // the stop, its view, and its excerpt or else the problem with it
  draft = null; // its marks, its place and its note, as the user has them
  grid = null; // the `cells` that are shown in place of one stop, and the `cursor` among them
  selected = "voicing";
  isAdding = false;
  dialog = null;
  message = "";
  ceiling = CEILINGS[0];
  history = [];
  waiting = Promise.resolve();
  polling = Promise.resolve();

  constructor(render) {
    this.render = () => render(this);
  }

  run(action) {
    this.waiting = this.waiting.then(async () => {
      this.message = "";
      try {
        await action(this);
      } catch (error) {
        if (error instanceof server.Outdated) await this.reload().catch(() => {});
        this.message = error.message;
      }
      this.render();
    });
  }

  async start() {
    this.about = await server.getReview();
    await this.show(this.about.first ?? 0);
  }

  /** Ask for the progress, after any earlier poll, so that an old answer never replaces a newer one. */
  poll() {
    this.polling = this.polling.then(async () => {
      this.about = await server.getReview().catch((error) => ({ ...this.about, problem: error.message }));
      this.render();
    });
    return this.polling;
  }

  get isBlind() {
    return Boolean(this.about.rater);
  }

  get isChanged() {
    return !this.isAdding && JSON.stringify(this.draft) !== JSON.stringify(draftOf(this.shown.stop));
  }

  async show(position) {
    this.shown = await load(position);
    this.discard();
    this.grid = null;
    playStop(this.shown);
    const { next } = this.shown.stop;
    if (next !== null) setTimeout(() => load(next).catch(() => {}), 50); // so that its sound is at hand
  }

  reload() {
    return this.grid ? this.showGrid(this.grid.cells[0].stop.position) : this.show(this.shown.stop.position);
  }

  discard() {
    this.draft = draftOf(this.shown.stop);
    this.selected = this.draft.marks.burst === null ? "burst" : "voicing";
    this.isAdding = false;
    this.dialog = null;
  }

  // Deciding

  /** Each of `decisions` is a stop, with its `decision` and any marks, place or note in place of its own. */
  async save(decisions) {
    const sent = decisions.map(({ position, version, decision, marks, place, note }) => ({
      position,
      version,
      decision,
      marks,
      place,
      note,
    }));
    const stops = await server.postDecisions(sent);
    this.history.push(stops);
    this.poll();
    return stops;
  }

  async saveDraft(decision) {
    const [stop] = await this.save([{ ...this.shown.stop, ...this.draft, decision }]);
    this.shown = { ...this.shown, stop };
    this.draft = draftOf(stop);
  }

  /** Save what has been changed, and leave the stop's standing as it is. */
  async keepChanges() {
    if (this.grid || !this.isChanged) return;
    const { decision } = this.shown.stop;
    await this.saveDraft(["accepted", "excluded", "doubted"].includes(decision) ? decision : "noted");
  }

  async decide(decision) {
    await this.saveDraft(decision);
    const { next } = this.shown.stop;
    if (next === null) this.discard();
    else await this.show(next);
  }

  async accept() {
    if (this.isAdding) return this.finishAdding();
    const lacksMarks = this.isBlind && this.draft.marks.burst === null && !this.shown.stop.is_done;
    if (lacksMarks) throw new Error("Place the burst and the voicing, or press N if there is no burst.");
    if (!this.shown.excerpt) throw new Error("This stop cannot be heard. Go on with ↓.");
    const { decision, note } = this.shown.stop;
    if (decision === "excluded" && this.draft.note === note) this.draft = { ...this.draft, note: "" };
    await this.decide("accepted");
  }

  async sayNoBurst() {
    this.draft = { ...this.draft, marks: NO_MARKS };
    await this.decide("accepted");
  }

  async exclude(reason) {
    this.draft = { ...this.draft, note: reason || this.draft.note };
    await this.decide("excluded");
  }

  async setNote(note) {
    this.draft = { ...this.draft, note };
    await this.keepChanges();
  }

  async setPlace(place) {
    this.draft = { ...this.draft, place: place === this.draft.place ? "" : place };
    await this.keepChanges();
  }

  /** Take back unsaved changes, or else the last decision, or else what was decided of this stop in an earlier review. */
  async undo() {
    if (!this.grid && (this.isChanged || this.isAdding)) return this.discard();
    const decided = this.history.at(-1) ?? (!this.grid && this.shown.stop.version ? [this.shown.stop] : null);
    if (!decided) throw new Error("There is nothing to undo.");
    const stops = await Promise.all(decided.map(({ position }) => server.getStop(position)));
    await server.postDecisions(
      stops.map(({ position, version }, index) => ({
        position,
        version,
        decision: "undone",
        undoes: decided[index].version,
      })),
    );
    this.history.pop();
    this.poll();
    await (decided.length > 1 ? this.showGrid(decided[0].position) : this.show(decided[0].position));
  }

  async go(steps) {
    await this.keepChanges();
    await this.show(clamp(this.shown.stop.position + steps, 0, this.about.total - 1));
  }

  async startAdding() {
    if (this.isBlind) return;
    await this.keepChanges();
    this.draft = { marks: NO_MARKS, place: "", note: "" };
    this.selected = "burst";
    this.isAdding = true;
    await this.changeView(this.centre, Math.max(this.width, 1.2));
  }

  async finishAdding() {
    const { position } = this.shown.stop;
    this.history.push([await server.postStop({ position, decision: "accepted", ...this.draft })]);
    await this.poll(); // the queue is longer now
    await this.show(position);
    this.message = "The stop is added, at the end of the queue.";
  }

  // The lines

  /** To the nearest sample at 16 kHz. */
  place(line, time) {
    const onSample = time === null ? null : Math.round(clamp(time, 0, this.shown.stop.duration) * 16000) / 16000;
    this.draft = { ...this.draft, marks: { ...this.draft.marks, [line]: onSample } };
  }

  /** A line that is not yet there starts at the burst, or else in the middle of the view. */
  async nudge(milliseconds) {
    const { marks } = this.draft;
    await this.placeInView((marks[this.selected] ?? marks.burst ?? this.centre) + milliseconds / 1000);
  }

  /** The selected line. The view follows it. */
  async placeInView(time) {
    this.place(this.selected, time);
    const { start, end } = this.shown.view;
    const overshoot = time - clamp(time, start + this.width / 20, end - this.width / 20);
    if (overshoot) await this.changeView(this.centre + overshoot, this.width);
  }

  async flipSign() {
    const { closure, burst, voicing } = this.draft.marks;
    if (burst === null || !this.shown.excerpt) throw new Error("Place the burst first.");
    const { automatic, measures } = this.shown.stop;
    const release = measures.release_ms && !this.isAdding ? automatic.burst + measures.release_ms / 1000 : burst;
    const after = release > burst ? release : burst + USUAL_LAG;
    const isNegative = voicing !== null && voicing < burst;
    this.selected = "voicing";
    await this.placeInView(isNegative ? after : voiceBarStart(this.shown.excerpt, burst, closure));
  }

  // The view

  get centre() {
    return (this.shown.view.start + this.shown.view.end) / 2;
  }

  get width() {
    return this.shown.view.end - this.shown.view.start;
  }

  async changeView(centre, width) {
    const view = centredView(clamp(centre, 0, this.shown.stop.duration), clamp(width, WIDTHS.narrowest, WIDTHS.widest));
    this.shown = { ...this.shown, view, excerpt: await server.getExcerpt(this.shown.stop, view) };
  }

  /** About a `time`, which stays where it is. By default that is the selected line's. */
  async zoomBy(factor, time = this.draft.marks[this.selected] ?? this.centre) {
    const width = clamp(this.width * factor, WIDTHS.narrowest, WIDTHS.widest);
    await this.changeView(time + ((this.centre - time) * width) / this.width, width);
  }

  pan(share) {
    return this.changeView(this.centre + share * this.width, this.width);
  }

  nextCeiling() {
    this.ceiling = CEILINGS[(CEILINGS.indexOf(this.ceiling) + 1) % CEILINGS.length];
  }

  play() {
    playStop(this.grid ? this.grid.cells[this.grid.cursor] : this.shown);
  }

  playView() {
    if (this.shown.excerpt) play(this.shown.excerpt, this.shown.view.start, this.shown.view.end);
  }

  // The grid

  async showGrid(first) {
    const positions = Array.from(
      { length: Math.min(GRID_SIZE, this.about.total - first) },
      (_, index) => first + index,
    );
    const cells = await Promise.all(positions.map(load));
    this.grid = { cells: cells.map((cell) => ({ ...cell, isFlagged: cell.stop.decision === "doubted" })), cursor: 0 };
  }

  async openGrid() {
    if (this.isBlind) return;
    await this.keepChanges();
    await this.showGrid(this.shown.stop.position);
  }

  moveCursor(steps) {
    this.grid.cursor = clamp(this.grid.cursor + steps, 0, this.grid.cells.length - 1);
    this.play();
  }

  /** A flagged stop is doubtful, and stays in the queue. */
  async toggleFlag(index = this.grid.cursor) {
    const cell = this.grid.cells[index];
    this.grid.cursor = index;
    if (cell.stop.is_done) throw new Error("That stop is reviewed already. Open it with G to change it.");
    [cell.stop] = await this.save([{ ...cell.stop, decision: cell.isFlagged ? "noted" : "doubted" }]);
    cell.isFlagged = !cell.isFlagged;
  }

  async turnPage(pages) {
    const first = this.grid.cells[0].stop.position + pages * GRID_SIZE;
    await this.showGrid(clamp(first, 0, this.about.total - 1));
  }

  /** Accept every stop that is drawn, not flagged and not yet reviewed. After the last page come the flagged ones. */
  async acceptGrid() {
    const { cells } = this.grid;
    const right = cells.filter(({ stop, excerpt, isFlagged }) => excerpt && !isFlagged && !stop.is_done);
    if (right.length) await this.save(right.map(({ stop }) => ({ ...stop, decision: "accepted" })));
    const { position, next } = await server.getStop(cells.at(-1).stop.position);
    await (next > position ? this.showGrid(next) : this.show(next ?? position));
  }
}

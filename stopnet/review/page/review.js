// The state of the page, and all that a user can do. Each action finishes, and is saved, before the next one starts.
import { Grid } from "./grid.js";
import * as server from "./server.js";
import { play, voiceBarStart } from "./sound.js";
import { allowedWidth, centredView, centreOf, clamp, load, playStop, widthOf } from "./view.js";

const NO_MARKS = { closure: null, burst: null, voicing: null };
const EMPTY_DRAFT = { marks: NO_MARKS, place: "", note: "", word: "", item: null, word_stop: null };
const CEILINGS = [12000, Infinity, 5000, 8000]; // Hz
const USUAL_LAG = 0.02; // seconds

const draftOf = (stop) => Object.fromEntries(Object.keys(EMPTY_DRAFT).map((name) => [name, stop[name]]));

export class Review {
  about = null; // the progress, the rater, the places, the conditions and the state of the tables
  shown = null; // the stop, its view, and its excerpt or else the problem with it
  draft = null; // its marks, its place, its note and its word, as the user has them
  addedPhone = ""; // that of the stop that is being added
  grid = null; // the page of stops that is shown in place of one
  isAtEnd = false;
  selected = "voicing";
  isAdding = false;
  dialog = null;
  message = "";
  ceiling = CEILINGS[0];
  steps = { undoes: [], redoes: [] }; // this tab's decisions, each as the stops that it was about
  glance = null; // the ms for which what has just been loaded must be shown, before a key can decide it
  seenAt = 0; // the time from which a key can decide what is shown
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
      if (this.glance !== null) this.seenAt = performance.now() + this.glance;
      this.glance = null;
    });
  }

  async start() {
    this.about = await server.getReview();
    await this.show(await server.getBookmark());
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

  get position() {
    return (this.grid?.chosen ?? this.shown).stop.position;
  }

  get isChanged() {
    return !this.isAdding && JSON.stringify(this.draft) !== JSON.stringify(draftOf(this.shown.stop));
  }

  // What is shown

  async show(position) {
    this.shown = await load(position);
    this.discard();
    Object.assign(this, { grid: null, isAtEnd: false, glance: 0 });
    playStop(this.shown);
    server.postBookmark(position);
    const { next } = this.shown.stop;
    if (next !== null) setTimeout(() => load(next).catch(() => {}), 50); // so that its sound is at hand
  }

  async showGrid(first, glance = 0) {
    Object.assign(this, { grid: await Grid.at(this, first), isAtEnd: false, glance });
    server.postBookmark(first);
  }

  /** The queue never starts again by itself, so no key that comes too often decides a stop that was put aside. */
  async showEnd(lastPosition) {
    this.shown = await load(lastPosition);
    this.discard();
    await this.poll();
    Object.assign(this, { grid: null, isAtEnd: true });
    server.postBookmark(this.about.first ?? lastPosition);
  }

  showNext({ position, next }) {
    return next === null ? this.showEnd(position) : this.show(next);
  }

  reload() {
    return this.grid ? this.showGrid(this.grid.first) : this.show(this.position);
  }

  discard() {
    const { stop } = this.shown;
    this.draft = draftOf(stop);
    this.addedPhone = stop.labels.phone;
    this.selected = this.draft.marks.burst === null ? "burst" : "voicing";
    this.isAdding = stop.is_gap;
    this.dialog = null;
  }

  /** Save any changes before something else is shown. A stop that is being added must be added or discarded. */
  async leave() {
    if (this.grid) return;
    if (this.isAdding && this.draft.marks.burst !== null) throw new Error("Press Enter to add this stop, or Esc not to.");
    await this.keepChanges();
  }

  async goTo(position) {
    await this.leave();
    await this.show(clamp(position, 0, this.about.total - 1));
  }

  async openGrid() {
    await this.leave();
    await this.showGrid(this.position);
  }

  /** A refused answer leaves the dialog open, so that what is typed next is not taken for commands. */
  async answerDialog(text) {
    const { dialog } = this;
    this.dialog = { ...dialog, text, isSelected: true };
    await dialog.answer(text);
    this.dialog = null;
  }

  // Deciding

  /** Each of `decisions` is a stop, with its `decision` and any parts of a draft in place of its own. */
  async save(decisions) {
    const sent = decisions.map((each) => {
      const { position, version, decision, reason } = each;
      return { position, version, decision, reason, ...draftOf(each) };
    });
    return this.noteSaved(await server.postDecisions(sent));
  }

  noteSaved(stops) {
    this.steps = { undoes: [...this.steps.undoes, stops], redoes: [] };
    this.about = { ...this.about, is_behind: true };
    this.poll();
    return stops;
  }

  async saveDraft(decision, changes = {}) {
    const [stop] = await this.save([{ ...this.shown.stop, ...this.draft, ...changes, decision }]);
    this.shown = { ...this.shown, stop };
    this.draft = draftOf(stop);
  }

  /** Save what has been changed. That accepts nothing, and leaves a stop excluded or flagged if it was. */
  async keepChanges() {
    if (this.grid || !this.isChanged) return;
    const { decision } = this.shown.stop;
    await this.saveDraft(["excluded", "doubted"].includes(decision) ? decision : "noted");
  }

  async decide(decision, changes) {
    await this.saveDraft(decision, changes);
    const { stop } = this.shown;
    await this.showNext(stop);
    if (stop.doubts_word && !stop.is_done) {
      this.message = `Stop ${stop.position + 1} stays doubtful until you confirm or correct its word, with W.`;
    }
  }

  async accept() {
    if (this.isAdding) return this.finishAdding();
    const lacksMarks = this.isBlind && this.draft.marks.burst === null && !this.shown.stop.is_done;
    if (lacksMarks) throw new Error("Place the burst and the voicing, or press N if there is no burst.");
    if (!this.shown.excerpt) throw new Error("This stop cannot be heard. Go on with ↓.");
    await this.decide("accepted");
  }

  sayNothingIsThere() {
    return this.decide(this.shown.stop.is_gap ? "not said" : "accepted", { marks: NO_MARKS });
  }

  exclude(reason) {
    return this.decide("excluded", { reason });
  }

  async change(changes) {
    this.draft = { ...this.draft, ...changes };
    await this.keepChanges();
  }

  setNote(note) {
    return this.change({ note });
  }

  setPlace(place) {
    return this.change({ place: place === this.draft.place ? "" : place });
  }

  /** An added stop is its word's first, and any other keeps its position in the word, until the user says otherwise. */
  setWord({ word, item, stops }) {
    const isSame = word === this.draft.word && item === this.draft.item;
    const lacksPhone = this.isAdding || !this.shown.stop.labels.phone;
    const word_stop = (isSame && this.draft.word_stop) || (lacksPhone && stops.length ? 1 : null);
    this.addedPhone = stops[word_stop - 1] ?? "";
    return this.change({ word, item, word_stop });
  }

  async nextStopOfWord() {
    const { word, item, word_stop } = this.draft;
    const { stops } = await server.getWord(this.position, item ? `${word} #${item}` : word);
    if (!stops.length) throw new Error(`No stop is known in ${word}.`);
    const index = (word_stop ?? stops.indexOf(this.shown.stop.labels.phone) + 1) % stops.length;
    this.addedPhone = stops[index];
    await this.change({ word_stop: index + 1 });
  }

  /** Take back unsaved changes, or else one decision. */
  async undo() {
    const isUnsaved = this.isAdding ? !this.shown.stop.is_gap || this.draft.marks.burst !== null : this.isChanged;
    return !this.grid && isUnsaved ? this.discard() : this.step("undoes", "redoes");
  }

  async redo() {
    await this.leave();
    await this.step("redoes", "undoes");
  }

  /** Undo or redo this tab's last step, or else the shown stop's. The server refuses if anything has come since. */
  async step(way, wayBack) {
    const name = way === "undoes" ? "undoable" : "redoable";
    const own = !this.grid && this.shown.stop[name] ? [this.shown.stop] : null;
    const stops = this.steps[way].at(-1) ?? own;
    if (!stops) throw new Error(`There is nothing to ${way.slice(0, 4)}.`);
    const sent = stops.map((stop) => ({ position: stop.position, [way]: stop[name] }));
    const answer = await server.postDecisions(sent).catch((error) => error);
    if (answer instanceof Error && !(answer instanceof server.Outdated)) throw answer;
    this.steps[way].pop();
    await this.poll();
    await (stops.length > 1 ? this.showGrid(stops[0].position) : this.show(stops[0].position));
    if (answer instanceof Error) this.message = answer.message;
    else this.steps[wayBack].push(answer);
  }

  async startAdding() {
    await this.leave();
    Object.assign(this, { draft: EMPTY_DRAFT, addedPhone: "", selected: "burst", isAdding: true });
    await this.changeView(this.centre, Math.max(this.width, 1.2));
  }

  async finishAdding() {
    const { position, is_gap, item } = this.shown.stop;
    if (is_gap && this.draft.marks.burst === null) throw new Error("Click the burst, or press N if there is none.");
    const [added] = this.noteSaved([await server.postStop({ position, decision: "accepted", ...this.draft })]);
    await this.polling; // the queue may be longer now
    await (is_gap && item ? this.showNext(await server.getStop(position)) : this.show(position));
    this.message = `The stop is added, as stop ${added.position + 1} of the queue.`;
  }

  // The lines

  /** Put a line on the sample at 16 kHz that is nearest to a time. */
  place(line, time) {
    const onSample = time === null ? null : Math.round(clamp(time, 0, this.shown.stop.duration) * 16000) / 16000;
    this.draft = { ...this.draft, marks: { ...this.draft.marks, [line]: onSample } };
  }

  /** A line that is not yet there starts at the burst, or else in the middle of the view. */
  async nudge(milliseconds) {
    const { marks } = this.draft;
    await this.placeInView((marks[this.selected] ?? marks.burst ?? this.centre) + milliseconds / 1000);
  }

  /** Move the selected line. The view follows it. */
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
    return centreOf(this.shown.view);
  }

  get width() {
    return widthOf(this.shown.view);
  }

  async changeView(centre, width) {
    const view = centredView(clamp(centre, 0, this.shown.stop.duration), width);
    this.shown = { ...this.shown, view, excerpt: await server.getExcerpt(this.shown.stop, view) };
  }

  /** Zoom about a `time`, which stays where it is. By default that is the selected line's. */
  async zoomBy(factor, time = this.draft.marks[this.selected] ?? this.centre) {
    const width = allowedWidth(this.width * factor);
    await this.changeView(time + ((this.centre - time) * width) / this.width, width);
  }

  pan(share) {
    return this.changeView(this.centre + share * this.width, this.width);
  }

  nextCeiling() {
    this.ceiling = CEILINGS[(CEILINGS.indexOf(this.ceiling) + 1) % CEILINGS.length];
  }

  play() {
    playStop(this.grid?.chosen ?? this.shown);
  }

  playView() {
    if (this.shown.excerpt) play(this.shown.excerpt, this.shown.view.start, this.shown.view.end);
  }
}

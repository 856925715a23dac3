// The state of the page, what it shows, and its decisions. Each action finishes, and is saved, before the next starts.
import { Grid } from "./grid.js";
import * as server from "./server.js";
import { CEILINGS, centreOf, changeView, clamp, load, playStop, widthOf } from "./view.js";

const NO_MARKS = { closure: null, burst: null, voicing: null };
const EMPTY_DRAFT = { marks: NO_MARKS, place: "", note: "", word: "", item: null, word_stop: null, word_when: "" };
const WIDTH_FOR_ADDING = 1.2; // seconds

const draftOf = (stop) => Object.fromEntries(Object.keys(EMPTY_DRAFT).map((name) => [name, stop[name]]));

export class Review {
  about = null; // the progress, the rater, the places, the conditions and the state of the tables
  shown = null; // the stop, its view, and its excerpt or else the problem with it
  draft = null; // its marks, its place, its note and its word, as the user has them
  firstDraft = null; // the draft before the user changed it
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

  get isDrafted() {
    return JSON.stringify(this.draft) !== JSON.stringify(this.firstDraft);
  }

  get isChanged() {
    return !this.isAdding && this.isDrafted;
  }

  /** The word that the page shows. It is not the draft's if another stop of that word has corrected it since. */
  get word() {
    return this.isAdding ? this.draft.word : this.shown.stop.labels.word;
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

  startDraft(draft) {
    Object.assign(this, { draft, firstDraft: draft });
  }

  discard() {
    const { stop } = this.shown;
    this.startDraft(draftOf(stop));
    this.addedPhone = stop.labels.phone;
    this.selected = this.draft.marks.burst === null ? "burst" : "voicing";
    this.isAdding = stop.is_gap;
    this.dialog = null;
  }

  /** Save any changes before something else is shown. A stop that is being added must be added or discarded. */
  async leave() {
    if (this.grid) return;
    if (this.isAdding && this.isDrafted) throw new Error("This is not saved. Add the stop with Enter, or press Esc.");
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
    this.startDraft(draftOf(stop));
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

  async startAdding() {
    await this.leave();
    this.startDraft(EMPTY_DRAFT);
    Object.assign(this, { addedPhone: "", selected: "burst", isAdding: true });
    const { view } = this.shown;
    await changeView(this, centreOf(view), Math.max(widthOf(view), WIDTH_FOR_ADDING));
  }

  async finishAdding() {
    const { position, is_gap, item } = this.shown.stop;
    if (is_gap && this.draft.marks.burst === null) throw new Error("Click the burst, or press N if there is none.");
    const [added] = this.noteSaved([await server.postStop({ position, decision: "accepted", ...this.draft })]);
    await this.polling; // the queue may be longer now
    await (is_gap && item ? this.showNext(await server.getStop(position)) : this.show(position));
    this.message = `The stop is added, as stop ${added.position + 1} of the queue.`;
  }
}

// Every key, with the label under which the page shows it. Each of `keys` gives its index to the `action`.
import { exclusionDialog, noteDialog, searchDialog, wordDialog } from "./dialogs.js";
import { flipSign, nudge, placeLine } from "./lines.js";
import { redo, undo } from "./steps.js";
import { nextCeiling, pan, playStop, playView, zoom } from "./view.js";
import { nextStopOfWord } from "./words.js";

const select = (line) => (review) => (review.selected = line);
const open = (dialog) => async (review) => (review.dialog = await dialog(review));
const notBlind = (review) => !review.isBlind;
const notAdding = (review) => !review.isAdding;
const atGap = (review) => review.shown.stop.is_gap;

const UNDO = { keys: ["u"], label: "undo", action: undo };
const REDO = { keys: ["r"], label: "redo", action: redo };
const PLAY = { keys: [" "], label: "play", action: (review) => playStop(review.grid?.chosen ?? review.shown) };
const SEARCH = { keys: ["j"], label: "jump to a stop", action: open(searchDialog) };
const NOTHING = { keys: ["n"], action: (review) => review.sayNothingIsThere(), decides: true };

const FOR_ONE_STOP = {
  Decide: [
    { keys: ["Enter"], label: "accept", action: (review) => review.accept(), decides: true },
    { ...NOTHING, label: "no burst", when: notAdding },
    { ...NOTHING, label: "not said", when: atGap },
    { keys: ["x"], label: "exclude", action: open(exclusionDialog), when: notAdding },
    { keys: ["m"], label: "note", action: open(noteDialog) },
    { keys: ["w"], label: "word", action: open(wordDialog), when: notBlind },
    {
      keys: ["s"],
      label: "another of its stops",
      action: nextStopOfWord,
      when: (review) => review.draft.word && review.draft.word === review.word,
    },
    {
      keys: ["a"],
      label: "add a missed stop",
      action: (review) => review.startAdding(),
      when: (review) => notBlind(review) && notAdding(review),
    },
    UNDO,
    REDO,
  ],
  Lines: [
    { keys: ["c"], label: "closure", action: select("closure") },
    { keys: ["b"], label: "burst", action: select("burst") },
    { keys: ["v"], label: "voicing", action: select("voicing") },
    {
      keys: ["ArrowLeft", "ArrowRight"],
      label: "1 ms, or 5 with Shift",
      action: (review, index, event) => nudge(review, (index ? 1 : -1) * (event.shiftKey ? 5 : 1)),
      repeats: true,
    },
    { keys: ["f"], label: "flip the sign", action: flipSign },
    { keys: ["Delete"], also: ["Backspace"], label: "no voicing", action: (review) => placeLine(review, "voicing", null) },
    { keys: ["Escape"], label: "discard", action: (review) => review.discard() },
  ],
  Move: [
    {
      keys: ["ArrowUp", "ArrowDown"],
      label: "back, forth",
      action: (review, index) => review.goTo(review.position + (index ? 1 : -1)),
      repeats: true,
    },
    SEARCH,
    PLAY,
    { keys: ["p"], label: "play the view", action: playView },
    {
      keys: ["+", "-"],
      also: ["=", "_"],
      label: "zoom",
      action: (review, index) => zoom(review, index ? 1.5 : 1 / 1.5),
      repeats: true,
    },
    { keys: [",", "."], label: "scroll", action: (review, index) => pan(review, index ? 0.4 : -0.4), repeats: true },
    { keys: ["h"], label: "height in Hz", action: nextCeiling },
    { keys: ["g"], label: "grid", action: (review) => review.openGrid(), when: notBlind },
  ],
};

const FOR_THE_GRID = {
  Decide: [
    { keys: ["Enter"], label: "accept all but the flagged", action: (review) => review.grid.accept(), decides: true },
    { keys: ["f"], label: "flag as wrong, or click", action: (review) => review.grid.toggleFlag() },
    UNDO,
    REDO,
  ],
  Move: [
    {
      keys: ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"],
      label: "choose",
      action: (review, index) => review.grid.moveCursor([-1, 1, -4, 4][index]),
      repeats: true,
    },
    SEARCH,
    PLAY,
    {
      keys: [",", "."],
      also: ["PageUp", "PageDown"],
      label: "turn the page",
      action: (review, index) => review.grid.turnPage(index ? 1 : -1),
    },
    { keys: ["g"], also: ["Escape"], label: "open it", action: (review) => review.show(review.position) },
  ],
};

const AT_THE_END = {
  Decide: [UNDO, REDO],
  Move: [
    { keys: ["ArrowUp"], label: "back", action: (review) => review.show(review.position) },
    { keys: ["ArrowDown"], label: "the first that is left", action: (review) => review.show(review.about.first ?? 0) },
    SEARCH,
  ],
};

const PLACES = {
  keys: [..."123456789"],
  action: (review, index) => review.about.places[index] && review.setPlace(review.about.places[index]),
  decides: true,
};

const SYMBOLS = {
  " ": "Space",
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  Delete: "Del",
  "-": "−",
};

export const symbolOf = (key) => SYMBOLS[key] ?? (key.length === 1 ? key.toUpperCase() : key);

/** The bindings that hold now, in groups by their headings. */
export function bindingsOf(review) {
  const groups = Object.entries(review.isAtEnd ? AT_THE_END : review.grid ? FOR_THE_GRID : FOR_ONE_STOP);
  return groups.map(([heading, bindings]) => [heading, bindings.filter(({ when }) => !when || when(review))]);
}

/** On a keyboard of another script, a letter counts by where its key lies. */
function keyOf({ key, code }) {
  if (key.length > 1) return key;
  return /[ -~]/.test(key) ? key.toLowerCase() : code.replace(/^(Key|Digit)/, "").toLowerCase();
}

/** Do what a binding says, unless it `decides` something that had not been seen when its key was pressed. */
export function perform(review, { action, decides }, index, event) {
  if (decides && event.timeStamp < review.seenAt) throw new Error("That key came too soon, so it decided nothing.");
  return action(review, index, event);
}

/** Do what a key asks for. One that is held down repeats only if it decides nothing. */
export function press(review, event) {
  const key = keyOf(event);
  const bindings = [...bindingsOf(review).flatMap(([, own]) => own), ...(review.grid || review.isAtEnd ? [] : [PLACES])];
  for (const binding of bindings) {
    const { keys, also = [], repeats } = binding;
    const index = Math.max(keys.indexOf(key), also.indexOf(key));
    if (index >= 0 && (repeats || !event.repeat)) return perform(review, binding, index, event);
  }
}

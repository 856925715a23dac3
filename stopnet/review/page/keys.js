// Every key, with the label under which the page shows it. Each of `keys` gives its index to the `action`.

const select = (line) => (review) => (review.selected = line);
const open = (dialog) => (review) => (review.dialog = dialog);
const notBlind = (review) => !review.isBlind;
const notAdding = (review) => !review.isAdding;

const UNDO = { keys: ["u"], label: "undo", action: (review) => review.undo() };
const PLAY = { keys: [" "], label: "play", action: (review) => review.play() };

const FOR_ONE_STOP = {
  Decide: [
    { keys: ["Enter"], label: "accept", action: (review) => review.accept() },
    { keys: ["n"], label: "no burst", action: (review) => review.sayNoBurst(), when: notAdding },
    { keys: ["x"], label: "exclude", action: open("exclude"), when: notAdding },
    { keys: ["m"], label: "note", action: open("note") },
    { keys: ["a"], label: "add a missed stop", action: (review) => review.startAdding(), when: notBlind },
    UNDO,
  ],
  Lines: [
    { keys: ["c"], label: "closure", action: select("closure") },
    { keys: ["b"], label: "burst", action: select("burst") },
    { keys: ["v"], label: "voicing", action: select("voicing") },
    {
      keys: ["ArrowLeft", "ArrowRight"],
      label: "1 ms, or 5 with Shift",
      action: (review, index, event) => review.nudge((index ? 1 : -1) * (event.shiftKey ? 5 : 1)),
      repeats: true,
    },
    { keys: ["f"], label: "flip the sign", action: (review) => review.flipSign() },
    { keys: ["Delete"], also: ["Backspace"], label: "no voicing", action: (review) => review.place("voicing", null) },
    { keys: ["Escape"], label: "discard", action: (review) => review.discard() },
  ],
  Move: [
    {
      keys: ["ArrowUp", "ArrowDown"],
      label: "back, forth",
      action: (review, index) => review.go(index ? 1 : -1),
      repeats: true,
    },
    PLAY,
    { keys: ["p"], label: "play the view", action: (review) => review.playView() },
    {
      keys: ["+", "-"],
      also: ["=", "_"],
      label: "zoom",
      action: (review, index) => review.zoomBy(index ? 1.5 : 1 / 1.5),
      repeats: true,
    },
    { keys: [",", "."], label: "scroll", action: (review, index) => review.pan(index ? 0.4 : -0.4), repeats: true },
    { keys: ["h"], label: "height in Hz", action: (review) => review.nextCeiling() },
    { keys: ["g"], label: "grid", action: (review) => review.openGrid(), when: notBlind },
  ],
};

const FOR_THE_GRID = {
  Decide: [
    { keys: ["Enter"], label: "accept all but the flagged", action: (review) => review.acceptGrid() },
    { keys: ["f"], label: "flag as wrong, or click", action: (review) => review.toggleFlag() },
    UNDO,
  ],
  Move: [
    {
      keys: ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"],
      label: "choose",
      action: (review, index) => review.moveCursor([-1, 1, -4, 4][index]),
      repeats: true,
    },
    PLAY,
    {
      keys: [",", "."],
      also: ["PageUp", "PageDown"],
      label: "turn the page",
      action: (review, index) => review.turnPage(index ? 1 : -1),
    },
    {
      keys: ["g"],
      also: ["Escape"],
      label: "open it",
      action: (review) => review.show(review.grid.cells[review.grid.cursor].stop.position),
    },
  ],
};

const PLACES = {
  keys: [..."123456789"],
  action: (review, index) => review.about.places[index] && review.setPlace(review.about.places[index]),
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
  const groups = Object.entries(review.grid ? FOR_THE_GRID : FOR_ONE_STOP);
  return groups.map(([heading, bindings]) => [heading, bindings.filter(({ when }) => !when || when(review))]);
}

/** On a keyboard of another script, a letter counts by where its key lies. */
function keyOf({ key, code }) {
  if (key.length > 1) return key;
  return /[ -~]/.test(key) ? key.toLowerCase() : code.replace(/^(Key|Digit)/, "").toLowerCase();
}

/** Do what a key asks for. One that is held down repeats only if it decides nothing. */
export function press(review, event) {
  const key = keyOf(event);
  const bindings = [...bindingsOf(review).flatMap(([, own]) => own), ...(review.grid ? [] : [PLACES])];
  for (const { keys, also = [], action, repeats } of bindings) {
    const index = Math.max(keys.indexOf(key), also.indexOf(key));
    if (index >= 0 && (repeats || !event.repeat)) return action(review, index, event);
  }
}

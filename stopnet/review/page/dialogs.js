// A dialog asks for one line of text. While it is open, no key means anything else.
import { useLayoutEffect, useRef } from "preact/hooks";
import { html } from "./html.js";
import * as server from "./server.js";
import { setWord } from "./words.js";

const REASONS = ["wrong word", "mispronounced", "not a stop", "noise", "disfluent"];

// Each of these returns a dialog: its `question`, its first `text`, and the `answer` that takes the final text.

export const exclusionDialog = (review) => ({
  question: "Why is it excluded? Type a reason, or the number of one.",
  text: "",
  presets: REASONS,
  answer: (text) => review.exclude((/^\s*\d\s*$/.test(text) && REASONS[text - 1]) || text),
});

export const noteDialog = (review) => ({
  question: "Your note",
  text: review.draft.note,
  answer: (text) => review.setNote(text),
});

export async function wordDialog(review) {
  return {
    question: "Which word do you hear? Confirm this one, or type another.",
    text: review.word,
    isSelected: true,
    choices: await server.getWords(review.position),
    answer: (text) => setWord(review, text),
  };
}

export const searchDialog = (review) => ({
  question: "Go to a stop by its number, its word, or a part of its file's name.",
  text: "",
  answer: async (text) => review.goTo(await server.search(review.position, text)),
});

/** Take a key that was typed before the dialog had opened, or while its field did not have the focus. */
export async function typeInto(review, { key }) {
  const { dialog } = review;
  const kept = dialog.isSelected ? "" : dialog.text;
  if (key === "Escape") review.dialog = null;
  if (key === "Enter") await review.answerDialog(dialog.text);
  if (key === "Backspace") review.dialog = { ...dialog, text: [...kept].slice(0, -1).join(""), isSelected: false };
  if ([...key].length === 1) review.dialog = { ...dialog, text: kept + key, isSelected: false };
}

export function Dialog({ review }) {
  const { dialog } = review;
  const field = useRef();
  useLayoutEffect(() => {
    field.current.value = dialog.text;
    field.current.focus();
    if (dialog.isSelected) field.current.select();
  }, [dialog]);

  function finish(text) {
    field.current.blur(); // at once, so that the next key waits for its turn
    review.run(() => review.dialog && review.answerDialog(text));
  }

  function onKeyDown(event) {
    event.stopPropagation();
    if (event.key === "Enter" && !event.isComposing && !event.repeat) finish(field.current.value);
    if (event.key === "Escape") review.run(() => (review.dialog = null));
  }

  const onInput = () => Object.assign(dialog, { text: field.current.value, isSelected: false });
  const preset = (text, index) => html`<button onClick=${() => finish(text)}><kbd>${index + 1}</kbd> ${text}</button>`;
  return html` <div class="dialog" role="dialog">
    <label>
      ${dialog.question}
      <input ref=${field} list="choices" autocomplete="off" maxlength="1000" ...${{ onKeyDown, onInput }} />
    </label>
    <datalist id="choices">${dialog.choices?.map(({ text, details }) => html`<option value=${text} label=${details} />`)}</datalist>
    <div>${dialog.presets?.map(preset)}</div>
    <small><kbd>Enter</kbd> is done, and <kbd>Esc</kbd> cancels.</small>
  </div>`;
}

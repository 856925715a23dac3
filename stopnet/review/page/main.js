// The page: its progress, one stop or a grid of them, any dialog, and the keys.
import { render } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { html } from "./html.js";
import { bindingsOf, press, symbolOf } from "./keys.js";
import { Picture } from "./picture.js";
import { Review } from "./review.js";
import { standingOf, Stop, votOf } from "./stop.js";

const REASONS = ["wrong word", "mispronounced", "not a stop", "noise", "disfluent"];
const POLLING = 4000; // ms

function Progress({ review }) {
  const { total, done, rater, is_behind, problem } = review.about;
  const position = (review.grid?.cells[review.grid.cursor] ?? review.shown).stop.position;
  const tables = rater ? `Blind, as ${rater}` : is_behind ? "Saved. The tables follow…" : "The tables are up to date";
  return html` <header>
    <b>${document.body.dataset.study}</b>
    <span>Stop ${(position + 1).toLocaleString("en")}</span>
    <progress max=${total} value=${done} />
    <span class="count"
      >${done === total ? "All" : `${done.toLocaleString("en")} of`} ${total.toLocaleString("en")} reviewed</span
    >
    <span class=${problem ? "problem" : "tables"}>${problem || tables}</span>
  </header>`;
}

function Grid({ review }) {
  const { cells, cursor } = review.grid;
  const cell = (each, index) => {
    const { stop, isFlagged } = each;
    const states = [index === cursor && "cursor", isFlagged && "flagged", stop.is_done && "done"].filter(Boolean);
    return html` <figure
      key=${stop.position}
      class=${states.join(" ")}
      onClick=${() => review.run(() => review.toggleFlag(index))}
    >
      <${Picture} shown=${each} marks=${stop.marks} ceiling=${Math.min(review.ceiling, 8000)} />
      <figcaption>
        <span
          ><b>${stop.labels.phone}</b> ${stop.labels.word}
          <small>${standingOf(stop) || stop.measures.doubt}</small></span
        >
        <output>${votOf(stop.marks)}</output>
      </figcaption>
    </figure>`;
  };
  return html`<section class="grid">${cells.map(cell)}</section>`;
}

function Dialog({ review }) {
  const field = useRef();
  const isNote = review.dialog === "note";
  const finish = (text) => {
    review.dialog = null;
    review.render(); // at once, so that the next key is the page's
    review.run(() => (isNote ? review.setNote(text) : review.exclude(text)));
  };
  useLayoutEffect(() => field.current.focus(), []);

  function onKeyDown(event) {
    event.stopPropagation();
    const reason = !isNote && !field.current.value && REASONS[event.key - 1];
    if (reason) event.preventDefault();
    if (reason || (event.key === "Enter" && !event.isComposing)) finish(reason || field.current.value);
    if (event.key === "Escape") review.run(() => (review.dialog = null));
  }

  return html` <div class="dialog" role="dialog">
    <label>
      ${isNote ? "Your note" : "Why is it excluded?"}
      <input ref=${field} defaultValue=${isNote ? review.draft.note : ""} maxlength="1000" onKeyDown=${onKeyDown} />
    </label>
    <div>
      ${!isNote && REASONS.map((reason, index) => html`<button onClick=${() => finish(reason)}><kbd>${index + 1}</kbd> ${reason}</button>`)}
    </div>
    <small><kbd>Enter</kbd> saves, and <kbd>Esc</kbd> cancels.</small>
  </div>`;
}

function Keys({ review }) {
  const binding = ({ keys, label, action }) => {
    const key = (name, index) =>
      html`<button tabindex="-1" onClick=${(event) => review.run(() => action(review, index, event))}>
        <kbd>${symbolOf(name)}</kbd>
      </button>`;
    return html`<span>${keys.map(key)} ${label}</span>`;
  };
  return html`<footer>
    ${bindingsOf(review).map(([heading, bindings]) => html`<div><b>${heading}</b>${bindings.map(binding)}</div>`)}
  </footer>`;
}

function Page({ review }) {
  const message = review.message && html`<div class="message" role="alert">${review.message}</div>`;
  if (!review.shown) return message;
  return html` <${Progress} review=${review} />
    <main>
      <${review.grid ? Grid : Stop} review=${review} /> ${review.dialog && html`<${Dialog} review=${review} />`}
      ${message}
    </main>
    <${Keys} review=${review} />`;
}

const review = new Review((review) => render(html`<${Page} review=${review} />`, document.body));
review.run(() => review.start());
setInterval(() => review.shown && !document.hidden && review.poll(), POLLING);

addEventListener("keydown", (event) => {
  const isTheBrowsers = event.ctrlKey || event.metaKey || event.altKey || /^(F\d+|Tab)$/.test(event.key);
  if (isTheBrowsers || !review.shown) return;
  event.preventDefault();
  review.run(() => (review.dialog ? event.key === "Escape" && (review.dialog = null) : press(review, event)));
});
addEventListener("pagehide", () => review.shown && review.keepChanges());

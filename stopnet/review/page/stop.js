// The view of one stop: what is known of it, its picture with axes and labels, and its place.
import { html } from "./html.js";
import { placeLine } from "./lines.js";
import { percent, Picture, shareOf, Span } from "./picture.js";
import { pan, zoom } from "./view.js";

const STANDINGS = { marked: "corrected", deleted: "mark deleted", doubted: "flagged", moved: "not accepted" };

export function votOf({ burst, voicing }) {
  if (burst === null) return "no burst";
  return voicing === null ? "no voicing" : `${(1000 * (voicing - burst)).toFixed(0).replace("-", "−")} ms`;
}

export const standingOf = (stop) => STANDINGS[stop.decision] ?? (stop.decision || (stop.is_added ? "removed" : ""));

/** Round values from `low` to `high`, of which there are `most` at most. */
function ticks(low, high, most) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((times) => times * unit).find((each) => (high - low) / each <= most);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function Adding({ review }) {
  const { stop } = review.shown;
  const { word } = review.draft;
  const title = !stop.is_gap ? "A missed stop" : stop.item ? "This item was not found" : "No stop was found here";
  return html`<h1>${title}${word && `: ${word}`} <span class="phones"><b>${review.addedPhone}</b></span></h1>
    <p>${stop.speaker} · ${stop.file} · Scroll to the stop, click its burst and any voicing, and press Enter.</p>`;
}

function About({ stop }) {
  const { word, phone, previous_phone, following_phone } = stop.labels;
  return html` <h1>
      ${word || (stop.is_added ? "An added stop" : "")}
      <span class="phones">${previous_phone} <b>${phone}</b> ${following_phone}</span>
    </h1>
    <p>${stop.speaker} · ${stop.file}</p>`;
}

function Heading({ review }) {
  const { stop } = review.shown;
  const { marks, note } = review.draft;
  const isThisStop = !review.isAdding || stop.is_gap;
  const hasNoMarks = marks.burst === null && (review.isAdding || (review.isBlind && !stop.is_done));
  const standing = review.isChanged ? "not yet saved" : standingOf(stop);
  return html` <section class="heading">
    <div class="about">${review.isAdding ? html`<${Adding} review=${review} />` : html`<${About} stop=${stop} />`}</div>
    <div class="tags">
      ${isThisStop && stop.doubts.map((doubt) => html`<span class="tag doubt">${doubt}</span>`)}
      ${isThisStop && stop.doubts_word && html`<span class="tag doubt"><kbd>W</kbd> confirms or corrects the word</span>`}
      ${note && html`<span class="tag note">${note}</span>`}
      ${isThisStop && standing && html`<span class="tag standing" data-standing=${standing}>${standing}</span>`}
    </div>
    <div class="value"><small>VOT</small><output>${hasNoMarks ? "–" : votOf(marks)}</output></div>
  </section>`;
}

function Places({ review }) {
  const { place, place_status, confidence } = review.isAdding ? {} : review.shown.stop.measures;
  const chosen = review.draft.place || place;
  const heard = place && `stopnet hears ${place}${confidence ? `, ${Math.floor(100 * confidence)}% sure` : ""}`;
  return html` <section class="places">
    ${review.about.places.map(
      (name, index) =>
        html` <button
          tabindex="-1"
          aria-pressed=${name === chosen}
          onClick=${() => review.run(() => review.setPlace(name))}
        >
          ${index < 9 && html`<kbd>${index + 1}</kbd>`} ${name}
        </button>`,
    )}
    <span class=${place_status === "unsure" ? "unsure" : ""}>${heard}</span>
  </section>`;
}

function Axes({ shown: { view, excerpt }, ceiling }) {
  const top = Math.min(ceiling, excerpt.rate / 2);
  const margin = (view.end - view.start) / 40;
  return html` <div class="frequencies">
      ${ticks(1, 0.98 * top, 6).map((hertz) => html`<span style=${{ bottom: percent(hertz / top) }}>${hertz / 1000} kHz</span>`)}
    </div>
    <div class="tiers">
      ${["phones", "words"]
        .filter((tier) => excerpt[tier].length)
        .map(
          (tier) =>
            html` <div class="tier">
              ${excerpt[tier].map((each) => html`<${Span} name="label" view=${view} start=${each.start} end=${each.end}>${each.label}<//>`)}
            </div>`,
        )}
      <div class="times">
        ${ticks(Math.max(view.start + margin, 0), view.end - margin, 10).map(
          (time) => html`<span style=${{ left: percent(shareOf(time, view)) }}>${time.toFixed(3)}</span>`,
        )}
      </div>
    </div>`;
}

export function Stop({ review }) {
  const { shown, draft } = review;
  const { stop, view, excerpt } = shown;
  const others = (excerpt?.bursts ?? []).filter((time) => review.isAdding || time !== stop.automatic.burst);
  // Another stop may have come by the time an action has its turn, and the pointer's time means nothing there.
  const runOnThisStop = (action) => review.run(() => review.shown.stop.position === stop.position && action());
  const pointing = {
    onGrab: (line, time) =>
      runOnThisStop(() => {
        const { burst, voicing } = review.draft.marks;
        const isSecondClick = review.selected === "burst" && burst !== null && voicing === null;
        review.selected = line ?? (isSecondClick ? "voicing" : review.selected);
        if (!line) placeLine(review, review.selected, time);
      }),
    onDrag: (time) => runOnThisStop(() => placeLine(review, review.selected, time)),
    onWheel: (event, time) => {
      const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
      runOnThisStop(() => (isSideways ? pan(review, event.deltaX / 1000) : zoom(review, 1.002 ** event.deltaY, time)));
    },
  };
  const showsFocus = (!review.isAdding || stop.is_gap) && (review.isBlind || draft.marks.burst === null);
  return html` <${Heading} review=${review} />
    <section class="stage" data-position=${stop.position}>
      <${Picture}
        key=${stop.position}
        shown=${shown}
        marks=${draft.marks}
        ceiling=${review.ceiling}
        selected=${review.selected}
        ...${pointing}
      >
        ${showsFocus && html`<${Span} name="focus" view=${view} start=${stop.focus[0]} end=${stop.focus[1]} />`}
        ${others.map((time) => html`<div class="line other" style=${{ left: percent(shareOf(time, view)) }} />`)}
      <//>
      ${excerpt && html`<${Axes} shown=${shown} ceiling=${review.ceiling} />`}
    </section>
    <${Places} review=${review} />`;
}

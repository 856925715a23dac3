// The page: its progress, one stop or a grid of them, any dialog, and the keys.
import { render } from "preact";
import { Dialog, typeInto } from "./dialogs.js";
import { GridOfStops } from "./grid.js";
import { html } from "./html.js";
import { bindingsOf, perform, press, symbolOf } from "./keys.js";
import { Review } from "./review.js";
import { Stop } from "./stop.js";

const POLLING = 4000; // ms

const counted = (number) => number.toLocaleString("en");

function Tables({ about: { rater, problem, is_behind, waiting, clashes } }) {
  const trouble =
    problem ||
    (!rater && !is_behind && waiting && `The tables lack ${counted(waiting)} decision(s): see waiting_corrections.csv`) ||
    (!rater && !is_behind && clashes && `${counted(clashes)} decision(s) were overruled: see clashing_corrections.csv`);
  const state = rater ? `Blind, as ${rater}` : is_behind ? "Saved. The tables follow…" : "The tables are up to date";
  return html`<span class=${trouble ? "problem" : "tables"}>${trouble || state}</span>`;
}

function Progress({ review }) {
  const { total, done, conditions } = review.about;
  return html` <header>
    <b>${document.body.dataset.study}</b>
    ${conditions.length > 0 && html`<span class="conditions">where ${conditions.join(" and ")}</span>`}
    <span>Stop ${counted(review.position + 1)}</span>
    <progress max=${total} value=${done} />
    <span class="count">${done === total ? "All" : `${counted(done)} of`} ${counted(total)} reviewed</span>
    <${Tables} about=${review.about} />
  </header>`;
}

function End({ review }) {
  const left = review.about.total - review.about.done;
  return html`<section class="end">
    <h1>This is the end of the queue.</h1>
    <p>${left ? `${counted(left)} flagged or skipped stop(s) are left. Press ↓ for the first.` : "Every stop is reviewed."}</p>
  </section>`;
}

function Keys({ review }) {
  const keysOf = (binding) => {
    const key = (name, index) =>
      html`<button tabindex="-1" onClick=${(event) => review.run(() => perform(review, binding, index, event))}>
        <kbd>${symbolOf(name)}</kbd>
      </button>`;
    return html`<span>${binding.keys.map(key)} ${binding.label}</span>`;
  };
  return html`<footer>
    ${bindingsOf(review).map(([heading, bindings]) => html`<div><b>${heading}</b>${bindings.map(keysOf)}</div>`)}
  </footer>`;
}

function Page({ review }) {
  const message = review.message && html`<div class="message" role="alert">${review.message}</div>`;
  if (!review.shown) return message;
  return html` <${Progress} review=${review} />
    <main>
      <${review.isAtEnd ? End : review.grid ? GridOfStops : Stop} review=${review} />
      ${review.dialog && html`<${Dialog} review=${review} />`} ${message}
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
  review.run(() => (review.dialog ? typeInto(review, event) : press(review, event)));
});
addEventListener("pagehide", () => review.shown && review.keepChanges());

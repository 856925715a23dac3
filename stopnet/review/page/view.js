// A view is the stretch of a recording that is drawn, from its `start` to its `end` in seconds.
import * as server from "./server.js";
import { play } from "./sound.js";

const WIDTHS = { narrowest: 0.02, usual: 0.35, widest: 4 }; // in seconds
const PLAYED = 0.3; // seconds on each side of a stop
export const CEILINGS = [12000, Infinity, 5000, 8000]; // the spectrogram's highest frequencies, in Hz

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const centreOf = (view) => (view.start + view.end) / 2;
export const widthOf = (view) => view.end - view.start;
const allowedWidth = (width) => clamp(width, WIDTHS.narrowest, WIDTHS.widest);

function centredView(centre, width) {
  return { start: centre - allowedWidth(width) / 2, end: centre + allowedWidth(width) / 2 };
}

/** Return the first view of a stop. A stretch that is too long for one view is shown from its start. */
function viewOf({ focus: [start, end] }) {
  const width = allowedWidth(Math.max(WIDTHS.usual, end - start + 0.16));
  return centredView(Math.min((start + end) / 2, start - 0.08 + width / 2), width);
}

export function playStop({ stop: { focus }, excerpt }) {
  if (excerpt) play(excerpt, focus[0] - PLAYED, Math.min(focus[1] + PLAYED, excerpt.end));
}

/** Return a stop with its view and its sound. One whose sound cannot be had still comes, with the reason. */
export async function load(position) {
  const stop = await server.getStop(position);
  const view = viewOf(stop);
  const sound = await server.getExcerpt(stop, view).then(
    (excerpt) => ({ excerpt }),
    (error) => ({ problem: error.message }),
  );
  return { stop, view, excerpt: null, problem: "", ...sound };
}

// What a user can do to a review's view

export async function changeView(review, centre, width) {
  const { stop } = review.shown;
  const view = centredView(clamp(centre, 0, stop.duration), width);
  review.shown = { ...review.shown, view, excerpt: await server.getExcerpt(stop, view) };
}

/** Zoom about a `time`, which stays where it is. By default that is the selected line's. */
export function zoom(review, factor, time = review.draft.marks[review.selected] ?? centreOf(review.shown.view)) {
  const { view } = review.shown;
  const width = allowedWidth(widthOf(view) * factor);
  return changeView(review, time + ((centreOf(view) - time) * width) / widthOf(view), width);
}

export function pan(review, share) {
  const { view } = review.shown;
  return changeView(review, centreOf(view) + share * widthOf(view), widthOf(view));
}

export function nextCeiling(review) {
  review.ceiling = CEILINGS[(CEILINGS.indexOf(review.ceiling) + 1) % CEILINGS.length];
}

export function playView({ shown: { excerpt, view } }) {
  if (excerpt) play(excerpt, view.start, view.end);
}

// A view is the stretch of a recording that is drawn, from its `start` to its `end` in seconds.
import * as server from "./server.js";
import { play } from "./sound.js";

const WIDTHS = { narrowest: 0.02, usual: 0.35, widest: 4 }; // in seconds
const PLAYED = 0.3; // seconds on each side of a stop

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const centreOf = (view) => (view.start + view.end) / 2;
export const widthOf = (view) => view.end - view.start;
export const allowedWidth = (width) => clamp(width, WIDTHS.narrowest, WIDTHS.widest);

export function centredView(centre, width) {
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

// Moving the lines of a review's draft. Nothing here is saved.
import { voiceBarStart } from "./sound.js";
import { centreOf, changeView, clamp, widthOf } from "./view.js";

const USUAL_LAG = 0.02; // seconds

/** Put a line on the sample at 16 kHz that is nearest to a time. */
export function placeLine(review, line, time) {
  const onSample = time === null ? null : Math.round(clamp(time, 0, review.shown.stop.duration) * 16000) / 16000;
  review.draft = { ...review.draft, marks: { ...review.draft.marks, [line]: onSample } };
}

/** Move the selected line. The view follows it. */
async function placeInView(review, time) {
  placeLine(review, review.selected, time);
  const { view } = review.shown;
  const margin = widthOf(view) / 20;
  const overshoot = time - clamp(time, view.start + margin, view.end - margin);
  if (overshoot) await changeView(review, centreOf(view) + overshoot, widthOf(view));
}

/** A line that is not yet there starts at the burst, or else in the middle of the view. */
export function nudge(review, milliseconds) {
  const { marks } = review.draft;
  const time = marks[review.selected] ?? marks.burst ?? centreOf(review.shown.view);
  return placeInView(review, time + milliseconds / 1000);
}

export async function flipSign(review) {
  const { closure, burst, voicing } = review.draft.marks;
  const { stop, excerpt } = review.shown;
  if (burst === null || !excerpt) throw new Error("Place the burst first.");
  const { automatic, measures } = stop;
  const release = measures.release_ms && !review.isAdding ? automatic.burst + measures.release_ms / 1000 : burst;
  const after = release > burst ? release : burst + USUAL_LAG;
  const isNegative = voicing !== null && voicing < burst;
  review.selected = "voicing";
  await placeInView(review, isNegative ? after : voiceBarStart(excerpt, burst, closure));
}

// Undoing and redoing decisions, one at a time.
import * as server from "./server.js";

const UNDOING = { verb: "undo", way: "undoes", wayBack: "redoes", identity: "undoable" };
const REDOING = { verb: "redo", way: "redoes", wayBack: "undoes", identity: "redoable" };

/** Undo or redo this tab's last step, or else the shown stop's. The server refuses if anything has come since. */
async function step(review, { verb, way, wayBack, identity }) {
  const ofShownStop = !review.grid && review.shown.stop[identity] ? [review.shown.stop] : null;
  const stops = review.steps[way].at(-1) ?? ofShownStop;
  if (!stops) throw new Error(`There is nothing to ${verb}.`);
  const sent = stops.map((stop) => ({ position: stop.position, [way]: stop[identity] }));
  const answer = await server.postDecisions(sent).catch((error) => error);
  if (answer instanceof Error && !(answer instanceof server.Outdated)) throw answer;
  review.steps[way].pop();
  await review.poll();
  await (stops.length > 1 ? review.showGrid(stops[0].position) : review.show(stops[0].position));
  if (answer instanceof Error) review.message = answer.message;
  else review.steps[wayBack].push(answer);
}

/** Take back unsaved changes, or else one decision. */
export function undo(review) {
  const isUnsaved = review.isDrafted || (review.isAdding && !review.shown.stop.is_gap);
  return !review.grid && isUnsaved ? review.discard() : step(review, UNDOING);
}

export async function redo(review) {
  await review.leave();
  await step(review, REDOING);
}

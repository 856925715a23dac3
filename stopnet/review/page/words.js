// Naming a stop's word, and saying which of that word's stops it is.
import * as server from "./server.js";

/** An added stop is its word's first, and any other keeps its position in the word, until the user says otherwise. */
export async function setWord(review, text) {
  const { word, item, stops } = await server.getWord(review.position, text);
  const { draft } = review;
  const isSame = word === draft.word && item === draft.item;
  const lacksPhone = review.isAdding || !review.shown.stop.labels.phone;
  const word_stop = (isSame && draft.word_stop) || (lacksPhone && stops.length ? 1 : null);
  review.addedPhone = stops[word_stop - 1] ?? "";
  await review.change({ word, item, word_stop, word_when: "" });
}

export async function nextStopOfWord(review) {
  const { word, item, word_stop } = review.draft;
  const { stops } = await server.getWord(review.position, item ? `${word} #${item}` : word);
  if (!stops.length) throw new Error(`No stop is known in ${word}.`);
  const index = (word_stop ?? stops.indexOf(review.shown.stop.labels.phone) + 1) % stops.length;
  review.addedPhone = stops[index];
  await review.change({ word_stop: index + 1 });
}

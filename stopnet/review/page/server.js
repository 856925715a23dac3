// Requests to the review's server. Times are seconds in a stop's recording.

const KEPT_EXCERPTS = 60;
const MARGIN = 0.5; // seconds of sound beyond what is shown
const excerpts = new Map();

export class Outdated extends Error {}

async function request(path, body) {
  const posting = { method: "POST", headers: { "Content-Type": "application/json" }, keepalive: true };
  const response = await fetch(path, body && { ...posting, body: JSON.stringify(body) }).catch(() => null);
  if (!response || response.status === 404) {
    throw new Error("The server does not answer, so nothing more can be saved. Run stopnet review again.");
  }
  const answer = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (!response.ok) throw new (response.status === 409 ? Outdated : Error)(answer.error);
  return answer;
}

export const getReview = () => request("review");
export const getStop = (position) => request(`stops/${position}`);
export const getBookmark = async () => (await request("bookmark")).position;
export const postBookmark = (position) => request("bookmark", { position }).catch(() => {});
export const getWords = (position) => request(`stops/${position}/words`);
export const getWord = (position, text) => request(`stops/${position}/word?${new URLSearchParams({ text })}`);
export const search = async (position, text) =>
  (await request(`stops/${position}/search?${new URLSearchParams({ text })}`)).position;
export const postDecisions = (decisions) => request("decisions", decisions);
export const postStop = (stop) => request("stops", stop);

function decoded(excerpt) {
  const text = atob(excerpt.samples);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return { ...excerpt, samples: new Float32Array(bytes.buffer) };
}

/** The sound and the labels of a stop's speaker, around a view with a `start` and an `end`. */
export function getExcerpt(stop, view) {
  const start = Math.max(Math.floor(view.start - MARGIN), 0);
  const path = `stops/${stop.position}/excerpts/${start}-${Math.ceil(view.end + MARGIN)}`;
  if (!excerpts.has(path)) {
    excerpts.set(path, request(path).then(decoded));
    excerpts.get(path).catch(() => excerpts.delete(path));
  }
  if (excerpts.size > KEPT_EXCERPTS) excerpts.delete(excerpts.keys().next().value);
  return excerpts.get(path);
}

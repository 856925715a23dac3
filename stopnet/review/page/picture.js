// A waveform above a spectrogram, with a stop's lines across both.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { html } from "./html.js";
import { peakOf, samplesBetween, spectrogram } from "./sound.js";

const LINES = ["closure", "burst", "voicing"];
const WAVE_SHARE = 0.4; // of the height, as in style.css
const MOST_COLUMNS = 700;
const GRIP = 8; // pixels within which the pointer takes a line

export const shareOf = (time, view) => (time - view.start) / (view.end - view.start);
export const percent = (share) => `${100 * share}%`;

function drawWaveform(context, samples, width, height) {
  const mean = samples.reduce((sum, sample) => sum + sample, 0) / samples.length;
  const scale = (0.46 * height) / peakOf(samples.map((sample) => sample - mean));
  const perPixel = Math.max(Math.floor(samples.length / width), 1);
  context.beginPath();
  for (let first = 0; first < samples.length; first += perPixel) {
    const own = samples.subarray(first, first + perPixel);
    const x = (width * first) / samples.length;
    context.lineTo(x, height / 2 - scale * (Math.max(...own) - mean));
    context.lineTo(x, height / 2 - scale * (Math.min(...own) - mean));
  }
  context.stroke();
}

function draw(canvas, excerpt, view, ceiling) {
  const width = (canvas.width = Math.round(canvas.clientWidth * devicePixelRatio));
  const height = (canvas.height = Math.round(canvas.clientHeight * devicePixelRatio));
  const context = canvas.getContext("2d");
  const image = spectrogram(excerpt, view, Math.min(canvas.clientWidth, MOST_COLUMNS), ceiling);
  const small = new OffscreenCanvas(image.width, image.height);
  small.getContext("2d").putImageData(image, 0, 0);
  context.drawImage(small, 0, WAVE_SHARE * height, width, (1 - WAVE_SHARE) * height);
  context.lineWidth = devicePixelRatio;
  context.lineJoin = "round";
  drawWaveform(context, samplesBetween(excerpt, view.start, view.end), width, WAVE_SHARE * height);
}

function Signal({ excerpt, view, ceiling }) {
  const canvas = useRef();
  const [size, setSize] = useState(0);
  useLayoutEffect(() => {
    const redraw = () => setSize(`${innerWidth} by ${innerHeight}`);
    addEventListener("resize", redraw);
    return () => removeEventListener("resize", redraw);
  }, []);
  useLayoutEffect(() => draw(canvas.current, excerpt, view, ceiling), [excerpt, view, ceiling, size]);
  return html`<canvas ref=${canvas} />`;
}

export function Span({ name, start, end, view, children }) {
  const [left, right] = [Math.max(shareOf(start, view), 0), Math.min(shareOf(end, view), 1)];
  const style = { left: percent(left), width: percent(right - left) };
  return left < right && html`<div class=${name} style=${style}>${children}</div>`;
}

/** With `onGrab` and `onDrag`, the pointer takes the nearest line, or else moves the `selected` one to where it is. */
export function Picture({
  shown: { excerpt, view, problem },
  marks,
  ceiling,
  selected,
  onGrab,
  onDrag,
  onWheel,
  children,
}) {
  if (!excerpt) return html`<div class="picture silent">${problem}</div>`;
  const present = LINES.filter((line) => marks[line] !== null);

  function timeAt(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    return view.start + ((event.clientX - left) / width) * (view.end - view.start);
  }

  function grab(event) {
    const time = timeAt(event);
    const pixels = (line) =>
      Math.abs(shareOf(marks[line], view) - shareOf(time, view)) * event.currentTarget.clientWidth;
    const [nearest] = present.filter((line) => pixels(line) <= GRIP).sort((one, other) => pixels(one) - pixels(other));
    event.currentTarget.setPointerCapture(event.pointerId);
    onGrab(nearest, time);
  }

  const pointing = onGrab && {
    onPointerDown: (event) => event.button === 0 && grab(event),
    onPointerMove: (event) => event.currentTarget.hasPointerCapture(event.pointerId) && onDrag(timeAt(event)),
    onWheel: (event) => (event.preventDefault(), onWheel(event, timeAt(event))),
  };
  const hasVot = marks.burst !== null && marks.voicing !== null;
  const vot = hasVot && { start: Math.min(marks.burst, marks.voicing), end: Math.max(marks.burst, marks.voicing) };
  return html` <div class="picture" ...${pointing}>
    <${Signal} excerpt=${excerpt} view=${view} ceiling=${Math.min(ceiling, excerpt.rate / 2)} />
    ${vot && html`<${Span} name="vot" view=${view} ...${vot} />`} ${children}
    ${present.map(
      (line) =>
        html` <div
          class="line ${line} ${line === selected ? "selected" : ""}"
          style=${{ left: percent(shareOf(marks[line], view)) }}
        >
          <span>${line}</span>
        </div>`,
    )}
  </div>`;
}

// Playing and analysing an excerpt, which has `samples` at a `rate` in Hz from the time `start` in seconds.

const WINDOW = 0.005; // seconds, as in Praat's wide-band spectrogram. The Gaussian's whole length is twice that
const RANGE = 55; // dB that a spectrogram shows
const FADE = 0.005; // seconds

const contexts = new Map(); // by their rates
let playing = null;

/** With zeros where the excerpt has none. */
export function samplesBetween(excerpt, start, end) {
  const first = Math.round((start - excerpt.start) * excerpt.rate);
  const samples = new Float32Array(Math.max(Math.round((end - start) * excerpt.rate), 1));
  const present = excerpt.samples.subarray(Math.max(first, 0), Math.max(first + samples.length, 0));
  if (present.length) samples.set(present, Math.max(-first, 0));
  return samples;
}

export const peakOf = (samples) => samples.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 1e-6);

/** A context at any other rate would interpolate the samples linearly, which adds high frequencies to them. */
function contextAt(sampleRate) {
  if (!contexts.has(sampleRate)) contexts.set(sampleRate, new AudioContext({ sampleRate }));
  return contexts.get(sampleRate);
}

/** Play at the level of the whole excerpt's peak, so that a silence stays quiet. */
export function play(excerpt, start, end) {
  const context = contextAt(excerpt.rate);
  context.resume();
  playing?.stop();
  const samples = samplesBetween(excerpt, start, end);
  const gain = Math.min(0.7 / peakOf(excerpt.samples), 100);
  const fade = FADE * excerpt.rate;
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: excerpt.rate });
  const faded = samples.map((sample, at) => gain * sample * Math.min(at / fade, (samples.length - at) / fade, 1));
  buffer.copyToChannel(faded, 0);
  playing = new AudioBufferSourceNode(context, { buffer });
  playing.connect(context.destination);
  playing.start();
}

/** A function that turns `real` and `imaginary`, whose `size` is a power of two, into their Fourier transform. */
function fourier(size) {
  const cosines = Float32Array.from({ length: size / 2 }, (_, step) => Math.cos((2 * Math.PI * step) / size));
  const sines = Float32Array.from({ length: size / 2 }, (_, step) => -Math.sin((2 * Math.PI * step) / size));
  const reversed = new Uint16Array(size);
  for (let index = 1; index < size; index++)
    reversed[index] = (reversed[index >> 1] >> 1) | (index & 1 ? size >> 1 : 0);
  return (frame, real, imaginary) => {
    for (let index = 0; index < size; index++) real[index] = frame[reversed[index]];
    imaginary.fill(0);
    for (let half = 1; half < size; half *= 2) {
      for (let block = 0; block < size; block += 2 * half) {
        for (let low = block, step = 0; low < block + half; low++, step += size / half / 2) {
          const high = low + half;
          const turnedReal = real[high] * cosines[step] - imaginary[high] * sines[step];
          const turnedImaginary = real[high] * sines[step] + imaginary[high] * cosines[step];
          real[high] = real[low] - turnedReal;
          imaginary[high] = imaginary[low] - turnedImaginary;
          real[low] += turnedReal;
          imaginary[low] += turnedImaginary;
        }
      }
    }
  };
}

/** An image up to `ceiling` Hz, whose opacity is the level. Above 500 Hz it is raised by 6 dB an octave. */
export function spectrogram(excerpt, view, columns, ceiling) {
  const length = Math.round(2 * WINDOW * excerpt.rate);
  const size = 2 ** Math.ceil(Math.log2(Math.max(length, excerpt.rate / 100)));
  const rows = Math.round((size * ceiling) / excerpt.rate);
  const gaussian = Float32Array.from({ length }, (_, at) => Math.exp(-48 * (at / (length - 1) - 0.5) ** 2));
  const emphasis = Float32Array.from({ length: rows }, (_, row) => 1 + ((row * excerpt.rate) / size / 500) ** 2);
  const samples = samplesBetween(excerpt, view.start - WINDOW, view.end + 2 * WINDOW);
  const offset = excerpt.samples.reduce((sum, sample) => sum + sample, 0) / excerpt.samples.length;
  const transform = fourier(size);
  const [frame, real, imaginary] = [0, 1, 2].map(() => new Float32Array(size));
  const levels = new Float32Array(rows * columns);
  let loudest = -80;
  for (let column = 0; column < columns; column++) {
    const first = Math.round(((column + 0.5) / columns) * (view.end - view.start) * excerpt.rate);
    for (let at = 0; at < length; at++) frame[at] = gaussian[at] * (samples[first + at] - offset);
    transform(frame, real, imaginary);
    for (let row = 0; row < rows; row++) {
      const level = 10 * Math.log10(emphasis[row] * (real[row] ** 2 + imaginary[row] ** 2) + 1e-20);
      levels[(rows - 1 - row) * columns + column] = level;
      loudest = Math.max(loudest, level);
    }
  }
  const image = new ImageData(columns, rows);
  for (let cell = 0; cell < levels.length; cell++)
    image.data[4 * cell + 3] = 255 * (1 + (levels[cell] - loudest) / RANGE);
  return image;
}

/** A first guess at where the voice bar before a `burst` starts: where its level falls to a third, or a vowel ends. */
export function voiceBarStart(excerpt, burst, closure) {
  const step = 0.004;
  const levelBefore = (time) => peakOf(samplesBetween(excerpt, time - 3 * step, time));
  const own = levelBefore(burst - 0.015);
  const loud = peakOf(samplesBetween(excerpt, burst - 0.25, burst + 0.1)) / 3;
  const isBar = (level) => level > own / 3 && (closure !== null || level < Math.max(loud, 2 * own));
  const earliest = closure ?? Math.max(burst - 0.15, 0);
  let time = burst - 0.015;
  while (time > earliest && isBar(levelBefore(time))) time -= step;
  return Math.max(time, earliest);
}

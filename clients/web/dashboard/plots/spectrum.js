/** The power spectrum of a lane's latest rows, by Welch's method, and its plot. */

import { quantity } from "dashboard/format.js";
import { Surface } from "dashboard/plots/surface.js";

const SEGMENTS = 12;
const RANGE_DB = 60;
const REFRESH_MS = 400;
const AXIS_HEIGHT = 12;

/** Radix 2, in place, of the real values in `re`. */
function transform(re, im) {
  const size = re.length;
  im.fill(0);
  for (let i = 1, j = 0; i < size; i++) {
    let bit = size >> 1;
    for (; j & bit; bit >>= 1) j ^= bit;
    j ^= bit;
    if (i < j) [re[i], re[j]] = [re[j], re[i]];
  }
  for (let half = 1; half < size; half *= 2) {
    for (let k = 0; k < half; k++) {
      const cos = Math.cos((Math.PI * k) / half);
      const sin = -Math.sin((Math.PI * k) / half);
      for (let a = k, b = k + half; a < size; a += 2 * half, b += 2 * half) {
        const turnedRe = re[b] * cos - im[b] * sin;
        const turnedIm = re[b] * sin + im[b] * cos;
        re[b] = re[a] - turnedRe;
        im[b] = im[a] - turnedIm;
        re[a] += turnedRe;
        im[a] += turnedIm;
      }
    }
  }
}

/** From 0 to half the sample rate, in `size` / 2 steps. Segments that lack rows would alias, and are left out. */
export function powerSpectrum(recent, lane, size) {
  const power = new Float64Array(size / 2 + 1);
  const hann = Float64Array.from({ length: size }, (_, i) => Math.sin((Math.PI * i) / size) ** 2);
  const [re, im] = [new Float64Array(size), new Float64Array(size)];
  const earliest = recent.since(((SEGMENTS + 1) * size) / 2);
  for (let first = recent.count - size; first >= earliest; first -= size / 2) {
    let mean = 0;
    for (let i = 0; i < size; i++) mean += (re[i] = recent.value(first + i, lane)) / size;
    if (!Number.isFinite(mean) || recent.place(first + size - 1) - recent.place(first) !== size - 1) continue;
    for (let i = 0; i < size; i++) re[i] = (re[i] - mean) * hann[i];
    transform(re, im);
    for (let k = 0; k < power.length; k++) power[k] += re[k] ** 2 + im[k] ** 2;
  }
  return power;
}

export class SpectrumPlot {
  surface = new Surface("Power spectrum");
  // Each plot has its own moment, so that many do not all fall due in one frame.
  #phase = Math.random();
  #size;
  #top;

  constructor(size, sampleRate) {
    this.#size = size;
    this.#top = sampleRate ? quantity(sampleRate / 2, "Hz") : "0.5/row";
  }

  draw(recent, lane, colour) {
    const { surface } = this;
    if (!recent || !surface.isDue(Math.floor(performance.now() / REFRESH_MS + this.#phase))) return;
    const power = powerSpectrum(recent, lane, this.#size);
    const [peak, height] = [Math.max(...power), surface.height - AXIS_HEIGHT];
    const context = surface.begin();
    surface.rule(0, height, surface.width, 0);
    surface.text("0", 0, surface.height - 4);
    surface.text(this.#top, surface.width, surface.height - 4, "right");
    if (!peak) return;
    const points = Array.from(power, (value, k) => [
      (surface.width * k) / (power.length - 1),
      1 + (height - 1) * Math.min(1, (10 * Math.log10(peak / value)) / RANGE_DB),
    ]);
    surface.line(points, colour);
    context.lineTo(surface.width, height);
    context.lineTo(0, height);
    context.fillStyle = `${colour}28`;
    context.fill();
  }
}

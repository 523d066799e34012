/**
 * The pixels of traces. A frame shifts them and adds the new columns, so its cost depends on neither the
 * sample rate nor a graphics card. A lane is drawn afresh only when its scale changes.
 */

import { packed } from "dashboard/plots/palette.js";

const LINE_PIXELS = 1.2;
// A new scale lets the signal fill this much of its lane. It stands between the least fill and the whole.
const [FILL, LEAST_FILL] = [0.85, 0.55];

export class Sweep {
  /** The values at the bottom and top of each lane. */
  ranges = [];
  #envelopes;
  #pixels;
  #last = -Infinity;

  /** One envelope for each layer. They share the scales. */
  constructor(envelopes, height) {
    this.#envelopes = envelopes;
    this.image = new ImageData(envelopes[0].width, height);
    this.#pixels = new Uint32Array(this.image.data.buffer);
  }

  shows(envelopes, height) {
    const ours = this.#envelopes;
    return (
      height === this.image.height &&
      envelopes.length === ours.length &&
      envelopes.every((each, layer) => each === ours[layer])
    );
  }

  /** After the envelopes have advanced. `colours` has a function of the lane for each layer. */
  update(colours, pixelRatio) {
    const { width, height } = this.image;
    const [{ last, count }] = this.#envelopes;
    this.#pixels.copyWithin(0, Math.min(last - this.#last, width));
    this.#last = last;
    const changed = Math.min(...this.#envelopes.map((envelope) => envelope.changed));
    const extremes = this.#envelopes.map((envelope) => envelope.extremes());
    for (let lane = 0; lane < count; lane++) {
      const low = Math.min(...extremes.map((layer) => layer[lane][0]));
      const high = Math.max(...extremes.map((layer) => layer[lane][1]));
      const left = this.#rescale(lane, low, high) ? 0 : Math.max(0, width - 1 - (last - changed));
      const [top, bottom] = [lane, lane + 1].map((edge) => Math.round((edge * height) / count));
      for (let y = top; y < bottom; y++) this.#pixels.fill(0, y * width + left, (y + 1) * width);
      this.#envelopes.forEach((envelope, layer) =>
        this.#paint(
          envelope,
          lane,
          left,
          top,
          bottom,
          packed(colours[layer](lane)),
          LINE_PIXELS * pixelRatio,
        ),
      );
    }
  }

  /** Whether the lane needed a new scale. */
  #rescale(lane, low, high) {
    const [bottom, top] = this.ranges[lane] ?? [];
    if (low >= bottom && high <= top && high - low >= LEAST_FILL * (top - bottom)) return false;
    const margin = ((high - low) * (1 / FILL - 1)) / 2;
    this.ranges[lane] = [low - margin, high + margin];
    return true;
  }

  /** An upright stroke in each column, whose ends are as opaque as the share of the pixel that they cover. */
  #paint(envelope, lane, left, top, bottom, colour, thickness) {
    const [pixels, { lows, highs, count, width }] = [this.#pixels, envelope];
    const [low, high] = this.ranges[lane];
    const gain = high > low ? (bottom - top - thickness) / (high - low) : 0;
    const middle = (top + bottom) / 2;
    const centre = (low + high) / 2;
    let at = envelope.slot(envelope.last + 1 + left) + lane;
    for (let x = left; x < width; x++, at += count) {
      if (at >= lows.length) at = lane;
      if (lows[at] > highs[at]) continue;
      const from = Math.max(top, middle - (highs[at] - centre) * gain - thickness / 2);
      const to = Math.min(bottom, middle - (lows[at] - centre) * gain + thickness / 2);
      for (let y = from | 0; y < to; y++) {
        const alpha = (255 * (Math.min(y + 1, to) - Math.max(y, from))) | 0;
        const beneath = pixels[y * width + x] >>> 24;
        if (2 * alpha > beneath) pixels[y * width + x] = colour | (Math.max(alpha, beneath) << 24);
      }
    }
  }
}

/**
 * Scrolling traces, one lane each, scaled to fit. They are written straight into pixels, at a cost that
 * depends on neither the sample rate nor a graphics card.
 */

import { element, fill, setText } from "dashboard/dom.js";
import { compact } from "dashboard/format.js";
import { Envelope } from "dashboard/plots/envelope.js";
import { packed } from "dashboard/plots/palette.js";
import { Surface } from "dashboard/plots/surface.js";

const PAGE_LANES = 64;
const LANE_SHARE = 0.9;
const LINE_PIXELS = 1.2;
// The share of the way to a tighter scale that is gone in a frame. A wider one is taken at once.
const TIGHTENING = 0.08;

export class Traces {
  #feed;
  #nameOf;
  #layers;
  #surface = new Surface("Traces");
  #names = element("ol", { className: "names" });
  #sizes = element("ol", { title: "Half the height of the lane, in the signal's units" });
  #pages = element("select", { ariaLabel: "Lanes shown", hidden: true });
  #box = element("div", { className: "traces waiting" }, this.#names, this.#surface.box, this.#sizes);
  #envelopes = [];
  #ranges = [];
  #flagged = [];
  #shown = {};
  #image;

  /**
   * Layers are {array, colour(column), first?}, drawn in order on the scale of them all. The last one that
   * the feed has sets the number of lanes.
   */
  constructor(panel, feed, nameOf, layers) {
    this.#feed = feed;
    this.#nameOf = nameOf;
    this.#layers = layers;
    panel.append(this.#pages, this.#box);
  }

  /** Strikes out the names of these columns, and brings the scales beside the lanes up to date. */
  annotate(flagged = []) {
    this.#flagged = flagged;
    const { first = 0, count = 0, complex } = this.#shown;
    const lanes = Array.from({ length: count }, (_, lane) => first + lane);
    const item = () => element("li");
    fill(this.#names, lanes, item, (node, lane) => {
      const column = this.#columnOf(lane);
      setText(node, (node.title = this.#nameOf(column) + (complex ? [" I", " Q"][lane % 2] : "")));
      node.classList.toggle("flagged", flagged.includes(column));
    });
    fill(this.#sizes, lanes, item, (node, lane) => {
      const [low, high] = this.#ranges[lane - first] ?? [];
      setText(node, high >= low ? `±${compact((high - low) / 2, 2)}` : "");
    });
  }

  draw({ head, span, held }) {
    const layers = this.#layers.filter(({ array }) => this.#feed.get(array));
    if (!layers.length) return;
    const recent = this.#feed.get(layers.at(-1).array);
    const { first, count } = this.#layOut(recent);
    if (!this.#surface.isDue(head, span, first, layers.length, held || recent.count)) return;

    const { width, height } = this.#surface.canvas;
    this.#envelopes = layers.map((layer, index) => {
      const wanted = {
        recent: this.#feed.get(layer.array),
        first: first + (layer.first ?? 0),
        count,
        width,
        span,
      };
      const old = this.#envelopes[index];
      const fits = old && Object.entries(wanted).every(([name, value]) => old[name] === value);
      return fits ? old : new Envelope(...Object.values(wanted));
    });
    const [last] = this.#envelopes.map((envelope) => envelope.advance(head));
    this.#rescale();
    if (this.#image?.width !== width || this.#image.height !== height)
      this.#image = new ImageData(width, height);
    const pixels = new Uint32Array(this.#image.data.buffer).fill(0);
    layers.forEach(({ colour }, index) => {
      for (let lane = 0; lane < count; lane++) {
        this.#paint(pixels, this.#envelopes[index], lane, last, packed(colour(this.#columnOf(first + lane))));
      }
    });
    this.#surface.context.putImageData(this.#image, 0, 0);
  }

  #columnOf(lane) {
    return this.#shown.complex ? lane >> 1 : lane;
  }

  #layOut({ lanes, complex }) {
    if (lanes !== this.#shown.lanes) {
      const option = (_, page) =>
        element("option", {}, `${page * PAGE_LANES}–${Math.min(lanes, (page + 1) * PAGE_LANES) - 1}`);
      this.#pages.replaceChildren(...Array.from({ length: Math.ceil(lanes / PAGE_LANES) }, option));
      this.#pages.hidden = lanes <= PAGE_LANES;
    }
    const first = this.#pages.selectedIndex * PAGE_LANES;
    if (lanes !== this.#shown.lanes || first !== this.#shown.first) {
      this.#shown = { lanes, complex, first, count: Math.min(PAGE_LANES, lanes - first) };
      this.#ranges = [];
      this.#box.classList.remove("waiting");
      this.#box.style.setProperty("--lanes", Math.min(PAGE_LANES, lanes));
      this.annotate(this.#flagged);
    }
    return this.#shown;
  }

  #rescale() {
    const extremes = this.#envelopes.map((envelope) => envelope.extremes());
    this.#ranges = extremes[0].map((_, lane) => {
      const low = Math.min(...extremes.map((layer) => layer[lane][0]));
      const high = Math.max(...extremes.map((layer) => layer[lane][1]));
      const [oldLow, oldHigh] = this.#ranges[lane] ?? [];
      // After a spike or a step, easing would take too long.
      if (!(oldHigh >= oldLow && oldHigh - oldLow < 8 * (high - low))) return [low, high];
      return [
        Math.min(low, oldLow + TIGHTENING * (low - oldLow)),
        Math.max(high, oldHigh + TIGHTENING * (high - oldHigh)),
      ];
    });
  }

  /** An upright stroke in each column, whose ends are as opaque as the share of the pixel that they cover. */
  #paint(pixels, envelope, lane, last, colour) {
    const { width, height } = this.#image;
    const { lows, highs, count } = envelope;
    const [low, high] = this.#ranges[lane];
    const pitch = height / count;
    const gain = high > low ? (LANE_SHARE * pitch) / (high - low) : 0;
    const middle = (lane + 0.5) * pitch;
    const centre = (low + high) / 2;
    const reach = (LINE_PIXELS * this.#surface.ratio) / 2;
    let at = envelope.slot(last + 1) + lane;
    for (let x = 0; x < width; x++, at += count) {
      if (at >= lows.length) at = lane;
      if (lows[at] > highs[at]) continue;
      const top = Math.max(0, middle - (highs[at] - centre) * gain - reach);
      const bottom = Math.min(height, middle - (lows[at] - centre) * gain + reach);
      for (let y = top | 0; y < bottom; y++) {
        const cover = Math.min(y + 1, bottom) - Math.max(y, top);
        const alpha = (cover * 255) | 0;
        const beneath = pixels[y * width + x] >>> 24;
        if (2 * alpha > beneath) pixels[y * width + x] = colour | (Math.max(alpha, beneath) << 24);
      }
    }
  }
}

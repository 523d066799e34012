/** Scrolling traces, one lane each, with their names and scales. */

import { element, fill, setText } from "dashboard/dom.js";
import { compact } from "dashboard/format.js";
import { Envelope } from "dashboard/plots/envelope.js";
import { Surface } from "dashboard/plots/surface.js";
import { Sweep } from "dashboard/plots/sweep.js";

const PAGE_LANES = 64;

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
  #flagged = [];
  #shown = {};
  #sweep;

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
      const [low, high] = this.#sweep?.ranges[lane - first] ?? [];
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
      const fits = old?.head <= head && Object.entries(wanted).every(([name, value]) => old[name] === value);
      return fits ? old : new Envelope(...Object.values(wanted));
    });
    for (const envelope of this.#envelopes) envelope.advance(head);
    const colours = layers.map(
      ({ colour }) =>
        (lane) =>
          colour(this.#columnOf(first + lane)),
    );
    if (!this.#sweep?.shows(this.#envelopes, height)) this.#sweep = new Sweep(this.#envelopes, height);
    this.#sweep.update(colours, this.#surface.ratio);
    this.#surface.context.putImageData(this.#sweep.image, 0, 0);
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
      this.#sweep = undefined;
      this.#box.classList.remove("waiting");
      this.#box.style.setProperty("--lanes", Math.min(PAGE_LANES, lanes));
      this.annotate(this.#flagged);
    }
    return this.#shown;
  }
}

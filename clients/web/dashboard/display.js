/** The panels of one incarnation of a learner, and the loop that draws them. */

import { heading } from "dashboard/dom.js";
import { EventLog } from "dashboard/events.js";
import { Feed } from "dashboard/feed.js";
import { channelName } from "dashboard/format.js";
import { EtaPlot } from "dashboard/plots/eta.js";
import { colours, seriesColour } from "dashboard/plots/palette.js";
import { Traces } from "dashboard/plots/traces.js";
import { Readouts } from "dashboard/readouts.js";
import { Timebase } from "dashboard/timebase.js";
import { viewFor } from "dashboard/views/choice.js";

export class Display {
  isOpen = true;
  /** Whether it has missed a part of the history. */
  isStale = false;
  #feed;
  #timebase;
  #readouts;
  #eta;
  #input;
  #output;
  #inputNote;

  constructor(parts, state, change, title) {
    const { config } = state;
    const feed = (this.#feed = new Feed(state.decimation));
    this.#readouts = new Readouts(parts, title);
    this.#eta = new EtaPlot(parts.eta);
    this.log = new EventLog(parts.events);
    this.view = viewFor(state, { feed, change });
    parts.view.append(...this.view.panels);
    this.#timebase = new Timebase(parts, config.sample_rate, this.view.span);

    const inputHeading = heading("Input");
    this.#inputNote = inputHeading.lastChild;
    parts.input.append(inputHeading);
    this.#input = new Traces(
      parts.input,
      feed,
      this.view.inputName ?? ((index) => channelName(config, index)),
      [
        { array: "input", colour: () => (feed.get("cleaned") ? colours.behind : colours.input) },
        { array: "cleaned", colour: () => colours.accent },
      ],
    );
    const { title: outputTitle = "Output", note, name = String, layers } = this.view.output ?? {};
    parts.output.append(heading(outputTitle, note));
    this.#output = new Traces(
      parts.output,
      feed,
      name,
      layers ?? [{ array: "signals", colour: seriesColour }],
    );
    this.#animate();
  }

  close() {
    this.isOpen = false;
    this.view.close?.();
  }

  showState(state) {
    this.#readouts.show(state);
    this.#inputNote.textContent = state.outputs.includes("cleaned")
      ? "grey: as it came · green: cleaned"
      : "";
    this.#input.annotate(state.health.set_aside);
    this.#output.annotate(state.health.removed);
    this.view.showState?.(state);
  }

  showResult(result) {
    this.log.add(result.events);
    if (!result.arrays.rows.data.length) return;
    this.#feed.add(result);
    if (result.arrays.eta) this.#eta.add(result.arrays.rows.data, result.arrays.eta.data);
    this.view.showResult?.(result);
  }

  showHistory({ points, events }) {
    this.#eta.showHistory(points);
    this.log.add(events);
  }

  async #animate() {
    for (let before = performance.now(); this.isOpen;) {
      const now = await new Promise(requestAnimationFrame);
      this.#timebase.follow(this.#feed.position, Math.max(0, now - before));
      before = now;
      this.#input.draw(this.#timebase);
      this.#output.draw(this.#timebase);
      this.#eta.draw(this.log.events);
      if (!this.#timebase.held) this.view.draw?.(this.#timebase);
    }
  }
}

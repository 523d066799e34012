/** A learner's state, in words and figures. */

import { element, fill, setText } from "dashboard/dom.js";
import { anything, channelName, compact, count, words } from "dashboard/format.js";
import { warn } from "dashboard/notices.js";

// The pace is measured over this many states, which come twice a second.
const PACE_STATES = 7;

export class Readouts {
  #parts;
  #title;
  #marks = [];

  constructor(parts, title) {
    this.#parts = parts;
    this.#title = title;
  }

  show(state) {
    const { status, summary, freeze, readouts, health } = this.#parts;
    const { config } = state;
    status.dataset.status = config.frozen ? "frozen" : state.status;
    setText(status, words(status.dataset.status));
    setText(summary, this.#title ?? describe(state));
    freeze.ariaPressed = String(config.frozen);
    showPairs(readouts, [
      ["η", state.eta?.toExponential(2) ?? "–"],
      ["rows", count(state.position)],
      ["durable", count(state.durable)],
      ["rows/s", compact(this.#pace(state.position), 2)],
      ["stream", state.streaming ? "attached" : "none"],
    ]);
    showPairs(
      health,
      Object.entries(state.health).map(([name, value]) => [
        words(name).replace(/ db$/, ", dB"),
        anything(value),
      ]),
    );
    const aside = (state.health.set_aside ?? []).map((index) => channelName(config, index));
    warn("set aside", aside.length ? `Flat or missing, and set aside: channel ${aside.join(", ")}.` : "");
    warn("storage", state.storage_problem ? `New rows are not being stored: ${state.storage_problem}` : "");
  }

  #pace(position) {
    const now = { position, seconds: performance.now() / 1000 };
    this.#marks = [...this.#marks.filter((mark) => mark.position <= position), now].slice(-PACE_STATES);
    const [first] = this.#marks;
    return (position - first.position) / (now.seconds - first.seconds);
  }
}

function describe({ kind, columns, complex, config }) {
  const rate = config.sample_rate ? ` · ${anything(config.sample_rate)} Hz` : "";
  return `${kind} · ${columns} ${complex ? "I/Q " : ""}column${columns > 1 ? "s" : ""}${rate}`;
}

function showPairs(list, pairs) {
  const pair = () => element("div", {}, element("dt"), element("dd"));
  fill(list, pairs, pair, (node, [name, value]) => {
    setText(node.firstChild, name);
    setText(node.lastChild, value);
  });
}

/** The latest events. They come from the history and from the stream, and some from both. */

import { element } from "dashboard/dom.js";
import { count, words } from "dashboard/format.js";

const MOST_EVENTS = 256;

export class EventLog {
  /** Latest first. */
  events = [];
  #list;

  constructor(list) {
    this.#list = list;
  }

  add(events) {
    if (!events.length) return;
    const keyed = [...this.events, ...events].map((event) => [
      `${event.row} ${event.code} ${event.message}`,
      event,
    ]);
    this.events = [...new Map(keyed).values()].sort((a, b) => b.row - a.row).slice(0, MOST_EVENTS);
    this.#list.replaceChildren(...this.events.map(entry));
  }
}

function entry({ row, code, message }) {
  const where = element("small", {}, `row ${count(row)}`);
  return element("li", {}, where, element("b", {}, words(code)), element("span", {}, message));
}

/** The learning rate over the whole run, on a log axis, with a mark at each event. */

import { compact, roundIndex, roundNumber } from "dashboard/format.js";
import { colours } from "dashboard/plots/palette.js";
import { Surface } from "dashboard/plots/surface.js";

const MOST_POINTS = 1200;
const MARGIN_DECADES = 0.2;
const [LEFT, RIGHT, TOP, BOTTOM] = [38, 8, 6, 16];
const [TICK_WIDTH, TICK_HEIGHT] = [90, 16];

export class EtaPlot {
  #surface;
  /** [row, η], in order. */
  #points = [];

  constructor(box) {
    this.#surface = new Surface("Learning rate against rows, on a log axis", box);
  }

  showHistory(history) {
    const later = this.#points.filter(([row]) => row > history.at(-1).position);
    this.#points = [...history.map(({ position, eta }) => [position, eta]), ...later];
  }

  /** Keeps the peak of these rows, so that no jump is missed. */
  add(rows, etas) {
    const peak = etas.reduce((best, eta, index) => (eta >= etas[best] ? index : best), 0);
    this.#points = [...this.#points.filter(([row]) => row < rows[0]), [rows[peak], etas[peak]]];
    if (this.#points.length > MOST_POINTS) this.#points = thinned(this.#points);
  }

  draw(events) {
    const [surface, points] = [this.#surface, this.#points];
    if (!points.length || !surface.isDue(points, events)) return;
    surface.begin();
    const logs = points.map(([, eta]) => Math.log10(eta)).filter(Number.isFinite);
    const low = logs.length ? Math.min(...logs) - MARGIN_DECADES : -4;
    const high = logs.length ? Math.max(...logs) + MARGIN_DECADES : 0;
    const first = points[0][0];
    const rows = Math.max(points.at(-1)[0] - first, 10);
    const [width, height] = [surface.width - LEFT - RIGHT, surface.height - TOP - BOTTOM];
    const x = (row) => LEFT + (width * (row - first)) / rows;
    const y = (log) => TOP + (height * (high - log)) / (high - low);

    for (const eta of ticks(low, high, height)) {
      surface.rule(LEFT, y(Math.log10(eta)), width, 0);
      surface.text(eta.toExponential(0).replace("e+0", ""), LEFT - 6, y(Math.log10(eta)), "right");
    }
    const step = roundNumber(Math.max(0, roundIndex((TICK_WIDTH * rows) / width)));
    for (let row = Math.ceil(first / step) * step; row <= first + rows; row += step) {
      surface.rule(x(row), TOP, 0, height, colours.grid);
      surface.text(compact(row, 6), x(row), surface.height - 5, "center");
    }
    for (const { row } of events)
      if (row >= first) surface.rule(x(row), TOP, 0, height, `${colours.warning}70`);
    surface.line(
      points.map(([row, eta]) => [x(row), y(Math.log10(eta))]),
      colours.accent,
      1.5,
    );
  }
}

/** Round numbers between two logarithms: 1, 2 and 5 where they have room, and else decades. */
function ticks(low, high, height) {
  const decades = (TICK_HEIGHT * (high - low)) / height;
  const step = decades < Math.log10(2) ? 1 : 3 * Math.ceil(decades);
  const found = [];
  for (let index = 3 * Math.floor(low); roundNumber(index) <= 10 ** high; index += step)
    found.push(roundNumber(index));
  return found.filter((eta) => eta >= 10 ** low);
}

/** The first and last points, and between them the highest in each of half as many equal stretches. */
function thinned(points) {
  const [first, last] = [points[0], points.at(-1)];
  const stretch = (2 * (last[0] - first[0])) / MOST_POINTS;
  const highest = new Map();
  for (const point of points.slice(1, -1)) {
    const key = Math.floor(point[0] / stretch);
    if (!(highest.get(key)?.[1] > point[1])) highest.set(key, point);
  }
  return [first, ...highest.values(), last];
}

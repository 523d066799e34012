/** I/Q streams: the constellation of each input, and of each output. */

import { card, cardRow, panel } from "dashboard/dom.js";
import { colours, seriesColour } from "dashboard/plots/palette.js";
import { drawScatter } from "dashboard/plots/scatter.js";
import { Surface } from "dashboard/plots/surface.js";

const POINTS = 1000;
// The edge of the plot, in root mean squares.
const REACH = 1.8;
const AXES = [
  [0, 0.5, 1, 0.5],
  [0.5, 0, 0.5, 1],
];

export function constellationView(_, { feed }) {
  const sides = [
    { array: "input", title: "Received", name: "input", colour: () => colours.input },
    { array: "signals", title: "Recovered", name: "output", colour: seriesColour },
  ].map((side) => ({ ...side, row: cardRow(), surfaces: [] }));

  function drawSide({ array, name, colour, row, surfaces }) {
    const recent = feed.get(array);
    for (let column = 0; recent?.complex && column < recent.lanes / 2; column++) {
      if (!surfaces[column]) {
        surfaces.push(new Surface(`Constellation of ${name} ${column}`));
        row.append(card([`${name} ${column}`], surfaces[column].box));
      }
      if (!surfaces[column].isDue(recent.count)) continue;
      const points = [];
      for (let at = recent.since(POINTS); at < recent.count; at++) {
        const point = [recent.value(at, 2 * column), recent.value(at, 2 * column + 1)];
        if (point.every(Number.isFinite)) points.push(point);
      }
      const edge = REACH * Math.sqrt(points.reduce((sum, [i, q]) => sum + i * i + q * q, 0) / points.length);
      drawScatter(surfaces[column], points, [-edge, edge], colour(column), AXES);
    }
  }

  return {
    panels: sides.map(({ title, row }) => panel(title, "Q against I", row)),
    draw: () => sides.forEach(drawSide),
  };
}

/** Supervised learners: the prediction against the target, over time and as a scatter, and the weights. */

import { panel } from "dashboard/dom.js";
import { colours } from "dashboard/plots/palette.js";
import { drawScatter } from "dashboard/plots/scatter.js";
import { Surface } from "dashboard/plots/surface.js";
import { weightsView } from "dashboard/views/weights.js";

const POINTS = 500;
// Few enough to follow each row by eye.
const SPAN_ROWS = 100;
const DIAGONAL = [[0, 0, 1, 1]];

export function predictionView({ columns }, { feed }) {
  const target = columns - 1;
  const weights = weightsView();
  const surface = new Surface("Prediction against target");
  const fit = panel("Fit", "prediction against target", surface.box);
  fit.classList.add("square");

  return {
    panels: [...weights.panels, fit],
    span: SPAN_ROWS,
    inputName: (column) => (column === target ? "target" : String(column)),
    output: {
      title: "Prediction",
      note: "amber: target · green: predicted before learning from it",
      name: () => "",
      layers: [
        { array: "input", first: target, colour: () => colours.warning },
        { array: "signals", colour: () => colours.accent },
      ],
    },
    showWeights: weights.showWeights,

    draw() {
      weights.draw();
      const [input, signals] = [feed.get("input"), feed.get("signals")];
      if (!input || !signals || !surface.isDue(signals.count)) return;
      const points = [];
      for (let row = input.since(POINTS); row < input.count; row++) {
        const point = [input.value(row, target), signals.value(row, 0)];
        if (point.every(Number.isFinite)) points.push(point);
      }
      const values = points.flat();
      drawScatter(surface, points, [Math.min(...values), Math.max(...values)], colours.accent, DIAGONAL);
    },
  };
}

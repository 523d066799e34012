/** Any kind: each learned array as a number, as bars or as a map. */

import { card, cardRow, element, panel, setText } from "dashboard/dom.js";
import { compact, words } from "dashboard/format.js";
import { signedPixel } from "dashboard/plots/palette.js";
import { largest, paintBars } from "dashboard/plots/pattern.js";
import { Surface } from "dashboard/plots/surface.js";

export function weightsView() {
  const row = cardRow();
  const cards = new Map();
  let weights = {};

  return {
    panels: [panel("Weights", "orange: positive · blue: negative", row)],

    showWeights(latest) {
      weights = latest;
      for (const [name, array] of Object.entries(weights)) {
        const values = realValues(array);
        const single = values.length === 1;
        if (!cards.has(name)) {
          const [note, surface] = [
            element(single ? "output" : "small"),
            single ? null : new Surface(words(name)),
          ];
          cards.set(name, { note, surface });
          row.append(single ? card([words(name)], note) : card([words(name), note], surface.box));
        }
        const range = `${array.shape.join(" × ")} values, up to ${compact(largest(values))}`;
        setText(cards.get(name).note, single ? compact(values[0], 4) : range);
      }
    },

    draw() {
      for (const [name, { surface }] of cards) if (surface?.isDue(weights)) paint(surface, weights[name]);
    },
  };
}

/** Of complex values, the magnitudes. */
function realValues({ dtype, data }) {
  if (!dtype.startsWith("complex")) return data;
  return Float64Array.from({ length: data.length / 2 }, (_, at) =>
    Math.hypot(data[2 * at], data[2 * at + 1]),
  );
}

function paint(surface, array) {
  const values = realValues(array);
  const [rows = 1] = array.shape;
  const columns = values.length / rows;
  if (!(columns > 1)) return paintBars(surface, values);
  const scale = largest(values);
  surface.begin().imageSmoothingEnabled = false;
  surface.image(columns, rows, (at) => signedPixel(values[at] / scale), 0, 0, surface.width, surface.height);
}

/**
 * The view that suits a learner. A view has `panels`, and may have `showState`, `showResult`, `showWeights`,
 * `draw` and `close`. With `span`, `inputName` and `output` it changes how the traces are shown.
 */

import { componentsView } from "dashboard/views/components.js";
import { constellationView } from "dashboard/views/constellation.js";
import { predictionView } from "dashboard/views/prediction.js";
import { talkersView } from "dashboard/views/talkers.js";
import { weightsView } from "dashboard/views/weights.js";

const BY_KIND = new Map([
  ["ica", componentsView],
  ["iva", talkersView],
  ["perceptron", predictionView],
  ["mlp", predictionView],
]);

export function viewFor(state, tools) {
  const view = BY_KIND.get(state.kind) ?? (state.complex ? constellationView : weightsView);
  return view(state, tools);
}

/** ICA: each component's pattern and spectrum. A click takes it out of the cleaned output, or puts it back. */

import { caption, element, panel, setText } from "dashboard/dom.js";
import { warn } from "dashboard/notices.js";
import { seriesColour } from "dashboard/plots/palette.js";
import { patternPainter } from "dashboard/plots/pattern.js";
import { SpectrumPlot } from "dashboard/plots/spectrum.js";
import { Surface } from "dashboard/plots/surface.js";

const SPECTRUM_ROWS = 256;
const PATTERNS_A_FRAME = 2;

export function componentsView(state, { feed, change }) {
  const grid = element("div", { className: "cards" });
  const paint = patternPainter(state.config.channel_names);
  const cards = [];
  let weights;

  function toggle(index) {
    change("change the cleaning", ({ clean }) => {
      const chosen = new Set(clean?.components);
      if (!chosen.delete(index)) chosen.add(index);
      return { clean: { ...clean, components: [...chosen].sort((a, b) => a - b) } };
    });
  }

  function addCard(index) {
    const [pattern, spectrum] = [
      new Surface("Pattern"),
      new SpectrumPlot(SPECTRUM_ROWS, state.config.sample_rate),
    ];
    const [name, note] = [element("b", {}, String(index)), element("span")];
    name.style.color = seriesColour(index);
    const button = element(
      "button",
      { className: "card component", ariaLabel: `Remove component ${index}`, onclick: () => toggle(index) },
      caption(name, note),
      pattern.box,
      spectrum.surface.box,
    );
    grid.append(button);
    cards.push({ button, note, pattern, spectrum });
  }

  function label() {
    const { config, health } = state;
    cards.forEach(({ button, note }, index) => {
      const chosen = config.clean?.components.includes(index) ?? false;
      const removed = health.removed.includes(index);
      const share = `${(100 * weights.variance_share.data[index]).toFixed(1)}%`;
      button.ariaPressed = String(chosen);
      button.classList.toggle("removed", removed);
      button.title = `${share} of the variance, kurtosis ${weights.kurtosis.data[index].toFixed(1)}`;
      if (removed) setText(note, chosen ? "removed" : "auto-removed");
      else if (health.suspended.includes(index)) setText(note, "suspended");
      else setText(note, index < health.rank ? share : "unused");
    });
  }

  return {
    panels: [panel("Components", "pattern, spectrum and share of variance · click one to remove it", grid)],
    output: { title: "Sources" },

    showState(latest) {
      state = latest;
      const suspended = state.health.suspended.join(", ");
      warn(
        "suspended",
        suspended && `Not being removed, since its pattern is in doubt: component ${suspended}.`,
      );
      label();
    },

    showWeights(latest) {
      weights = latest;
      while (cards.length < weights.mixing.shape[1]) addCard(cards.length);
      label();
    },

    draw() {
      let allowed = PATTERNS_A_FRAME;
      cards.forEach(({ pattern, spectrum }, index) => {
        spectrum.draw(feed.get("signals"), index, seriesColour(index));
        if (!allowed || !pattern.isDue(weights)) return;
        const { shape, data } = weights.mixing;
        const column = Array.from({ length: shape[0] }, (_, channel) => data[channel * shape[1] + index]);
        paint(pattern, column);
        allowed--;
      });
    },
  };
}

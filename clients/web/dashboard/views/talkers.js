/** IVA: the spectrum of the first microphone and of each talker, and a button to listen to any one. */

import { card, cardRow, element, panel } from "dashboard/dom.js";
import { attempt } from "dashboard/notices.js";
import { Player } from "dashboard/player.js";
import { colours, seriesColour } from "dashboard/plots/palette.js";
import { SpectrumPlot } from "dashboard/plots/spectrum.js";

const SPECTRUM_ROWS = 512;

export function talkersView({ config }, { feed }) {
  const voices = [
    { name: "microphone 0", array: "input", lane: 0, colour: colours.input },
    ...Array.from({ length: config.talkers ?? config.channels }, (_, lane) => ({
      name: `talker ${lane}`,
      array: "signals",
      lane,
      colour: seriesColour(lane),
    })),
  ];
  let heard, player;

  function listenTo(voice) {
    player?.close();
    player = voice && new Player(config.sample_rate);
    heard = voice;
    for (const each of voices) each.button.ariaPressed = String(each === voice);
  }

  const cards = voices.map((voice) => {
    const onclick = () => attempt("play sound", () => listenTo(voice === heard ? undefined : voice));
    voice.button = element(
      "button",
      { ariaLabel: `Listen to ${voice.name}`, ariaPressed: "false", onclick },
      "Listen",
    );
    voice.spectrum = new SpectrumPlot(SPECTRUM_ROWS, config.sample_rate);
    return card([voice.name, voice.button], voice.spectrum.surface.box);
  });

  return {
    panels: [panel("Listening", "spectra over 60 dB", cardRow(...cards))],
    output: { title: "Talkers" },
    close: () => listenTo(undefined),

    showResult({ start, position, arrays }) {
      // Thinned rows would sound too high.
      if (!heard || arrays.rows.data.length < position - start) return;
      const { shape, data } = arrays[heard.array];
      player.play(Float64Array.from({ length: shape[0] }, (_, row) => data[row * shape[1] + heard.lane]));
    },

    draw() {
      for (const { spectrum, array, lane, colour } of voices) spectrum.draw(feed.get(array), lane, colour);
    },
  };
}

/** The stretch of the stream that the traces show: `span` rows, up to `head`. */

import { compact, quantity, roundIndex, roundNumber } from "dashboard/format.js";

const DIVISIONS = 10;
const [FEWEST_ROWS, MOST_ROWS] = [20, 1e7];
// At first it shows these seconds, within these rows. Without a sample rate it shows the fewer.
const FIRST_SECONDS = 10;
const FIRST_ROWS = [500, 200_000];
// Rows come in bursts. The head follows them with this time constant, so that the traces glide.
const EASING_MS = 150;

export class Timebase {
  head = 0;
  held = false;
  #sampleRate;
  #index;
  #label;

  constructor({ wider, narrower, division, hold }, sampleRate, span) {
    span ??= Math.min(Math.max(FIRST_SECONDS * (sampleRate ?? 0), FIRST_ROWS[0]), FIRST_ROWS[1]);
    this.#sampleRate = sampleRate;
    this.#label = division;
    this.#choose(roundIndex(span / DIVISIONS / (sampleRate ?? 1)));
    wider.onclick = () => this.span < MOST_ROWS && this.#choose(this.#index + 1);
    narrower.onclick = () => this.span > FEWEST_ROWS && this.#choose(this.#index - 1);
    hold.onclick = () => (hold.ariaPressed = String((this.held = !this.held)));
  }

  follow(position, elapsedMs) {
    if (this.held) return;
    const behind = position - this.head;
    const eased = behind * Math.exp(-elapsedMs / EASING_MS);
    // Within a fraction of a pixel it has arrived, and the traces can rest.
    this.head = position - (eased < this.span / 1e4 ? 0 : Math.min(eased, this.span / 2));
  }

  #choose(index) {
    const division = roundNumber(index);
    this.#index = index;
    this.span = DIVISIONS * division * (this.#sampleRate ?? 1);
    this.#label.textContent = this.#sampleRate
      ? quantity(division, "s/div")
      : `${compact(division)} rows/div`;
  }
}

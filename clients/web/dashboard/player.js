/** Plays pieces of a stream back to back, at a level that does not depend on their units. */

// Sound is held back by this much, to ride out uneven arrivals. Beyond the most, pieces are dropped.
const [LEAD_SECONDS, MOST_LEAD_SECONDS] = [0.25, 1.5];
const LEVEL = 0.5;
const [PEAK_SECONDS, OFFSET_SECONDS] = [10, 0.05];

export class Player {
  #context;
  #due = 0;
  #peak = 0;
  #offset;

  /** At the stream's own rate, since pieces that are resampled one by one click where they meet. */
  constructor(sampleRate) {
    this.#context = new AudioContext({ sampleRate });
  }

  play(samples) {
    const context = this.#context;
    const { currentTime, sampleRate } = context;
    if (this.#due > currentTime + MOST_LEAD_SECONDS) return;
    if (this.#due <= currentTime)
      this.#due = Math.ceil((currentTime + LEAD_SECONDS) * sampleRate) / sampleRate;
    const buffer = context.createBuffer(1, samples.length, sampleRate);
    buffer.copyToChannel(this.#levelled(samples, sampleRate), 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    source.start(this.#due);
    this.#due += buffer.duration;
  }

  close() {
    this.#context.close();
  }

  /** Less their offset, over a peak that fades slowly, so that nothing is ever louder than LEVEL. */
  #levelled(samples, sampleRate) {
    const fading = 1 - 1 / (PEAK_SECONDS * sampleRate);
    return Float32Array.from(samples, (sample) => {
      if (!Number.isFinite(sample)) return 0;
      this.#offset ??= sample;
      this.#offset += (sample - this.#offset) / (OFFSET_SECONDS * sampleRate);
      const value = sample - this.#offset;
      this.#peak = Math.max(fading * this.#peak, Math.abs(value));
      return this.#peak && (LEVEL * value) / this.#peak;
    });
  }
}

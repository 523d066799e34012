/** The latest rows of each array that the `watch` socket brings, in bounded memory. */

const MOST_VALUES = 2 ** 21;
const MOST_ROWS = 2 ** 19;

/** A ring of rows, numbered from 0 as they arrive. A complex column takes two lanes. */
class Recent {
  count = 0;

  constructor(lanes, complex) {
    this.lanes = lanes;
    this.complex = complex;
    this.capacity = Math.min(MOST_ROWS, Math.ceil(MOST_VALUES / lanes));
    this.values = new Float64Array(this.capacity * lanes);
    /** Where in the stream each row lies, in input rows. */
    this.places = new Float64Array(this.capacity);
    /** 1 where frames were missed just before the row. */
    this.breaks = new Uint8Array(this.capacity);
  }

  get oldest() {
    return Math.max(0, this.count - this.capacity);
  }

  place(row) {
    return this.places[row % this.capacity];
  }

  value(row, lane) {
    return this.values[(row % this.capacity) * this.lanes + lane];
  }

  /** The first of the last `most` rows. */
  since(most) {
    return Math.max(this.oldest, this.count - most);
  }

  add(data, indices, spacing, afterBreak) {
    const { lanes, values } = this;
    for (let row = 0; row < indices.length; row++) {
      const slot = this.count++ % this.capacity;
      for (let lane = 0; lane < lanes; lane++) values[slot * lanes + lane] = Number(data[row * lanes + lane]);
      this.places[slot] = indices[row] * spacing;
      this.breaks[slot] = afterBreak && row === 0;
    }
  }
}

export class Feed {
  /** The position after the last result. */
  position = 0;
  #recent = new Map();
  #decimation;

  constructor(decimation) {
    this.#decimation = decimation;
  }

  get(name) {
    return this.#recent.get(name);
  }

  add({ start, position, arrays: { rows, output_rows: outputRows, eta, ...arrays } }) {
    // After a crash the server goes back to its durable rows.
    if (start < this.position) this.#recent.clear();
    for (const name of this.#recent.keys()) if (!(name in arrays)) this.#recent.delete(name);
    for (const [name, { dtype, shape, data }] of Object.entries(arrays)) {
      if (!data.length) continue;
      const lanes = data.length / shape[0];
      if (this.get(name)?.lanes !== lanes)
        this.#recent.set(name, new Recent(lanes, dtype.startsWith("complex")));
      const byOutput = name === "signals" || shape[0] !== rows.data.length;
      const [indices, spacing] = byOutput ? [outputRows, this.#decimation] : [rows, 1];
      this.get(name).add(data, indices.data, spacing, start !== this.position);
    }
    this.position = position;
  }
}

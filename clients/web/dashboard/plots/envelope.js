/**
 * The lowest and highest value of each lane in each column of pixels. Columns are fixed in the stream, so
 * a row is looked at once, and a trace does not shimmer as it scrolls.
 */
export class Envelope {
  /** The latest column, and the earliest that the last `advance` changed. */
  last = -Infinity;
  changed = -Infinity;
  #next;

  /** For `count` lanes of `recent` from `first` on, `width` columns to `span` rows. */
  constructor(recent, first, count, width, span) {
    Object.assign(this, { recent, first, count, width, span });
    this.lows = new Float64Array(count * width).fill(Infinity);
    this.highs = new Float64Array(count * width).fill(-Infinity);
  }

  /** Where the values of a column begin in `lows` and `highs`. */
  slot(column) {
    return (((column % this.width) + this.width) % this.width) * this.count;
  }

  /** Takes in the rows up to `head`. */
  advance(head) {
    this.head = head;
    const { recent } = this;
    const scale = this.width / this.span;
    const last = Math.floor(head * scale);
    for (let column = Math.max(this.last, last - this.width) + 1; column <= last; column++) {
      this.lows.fill(Infinity, this.slot(column), this.slot(column) + this.count);
      this.highs.fill(-Infinity, this.slot(column), this.slot(column) + this.count);
    }
    this.changed = this.last + 1;
    this.last = last;
    let row = Math.max(this.#next ?? 0, recent.oldest);
    for (; row < recent.count; row++) {
      const x = recent.place(row) * scale;
      if (x >= last + 1) break;
      if (x < last + 1 - this.width) continue;
      this.#include(Math.floor(x), row, row, 0);
      if (row === recent.oldest || recent.breaks[row % recent.capacity]) continue;
      // Where the line from the row before crosses an edge, it belongs to the columns on both sides.
      const from = recent.place(row - 1) * scale;
      for (let edge = Math.max(Math.floor(from), last + 1 - this.width) + 1; edge <= x; edge++) {
        const share = (edge - from) / (x - from);
        this.#include(edge - 1, row - 1, row, share);
        this.#include(edge, row - 1, row, share);
      }
    }
    this.#next = row;
  }

  #include(column, before, after, share) {
    const { lows, highs, count, first } = this;
    const { values, lanes, capacity } = this.recent;
    const slot = this.slot(column);
    this.changed = Math.min(this.changed, column);
    const a = (before % capacity) * lanes + first;
    const b = (after % capacity) * lanes + first;
    for (let lane = 0; lane < count; lane++) {
      // An infinity becomes NaN here, and NaN fails both comparisons.
      const value = values[a + lane] + share * (values[b + lane] - values[a + lane]);
      if (value < lows[slot + lane]) lows[slot + lane] = value;
      if (value > highs[slot + lane]) highs[slot + lane] = value;
    }
  }

  /** [lowest, highest] of each lane over all columns. */
  extremes() {
    const { lows, highs, count } = this;
    return Array.from({ length: count }, (_, lane) => {
      let low = Infinity;
      let high = -Infinity;
      for (let at = lane; at < lows.length; at += count) {
        if (lows[at] < low) low = lows[at];
        if (highs[at] > high) high = highs[at];
      }
      return [low, high];
    });
  }
}

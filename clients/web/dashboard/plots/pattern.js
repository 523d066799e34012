/** A component's weight on each channel: as a map of the scalp where the names allow, and else as bars. */

import { compact } from "dashboard/format.js";
import { placeOf } from "dashboard/plots/montage.js";
import { colours, signedPixel } from "dashboard/plots/palette.js";

const FEWEST_ELECTRODES = 6;
const LABEL_WIDTH = 36;
const GRID = 32;
// Each point is a mean of the electrodes, weighed by a power of their distance, which is kept from zero by about
// their spacing: the square root of this area over their number.
const SCALP_AREA = 3;

export const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value) || 0), 0);

/** A function that draws a pattern on a surface. */
export function patternPainter(names) {
  const electrodes = (names ?? [])
    .map((name, channel) => ({ channel, place: placeOf(name) }))
    .filter((e) => e.place);
  const isScalp = electrodes.length >= Math.max(FEWEST_ELECTRODES, names?.length / 2);
  return isScalp ? scalpPainter(electrodes) : paintBars;
}

export function paintBars(surface, pattern) {
  const context = surface.begin();
  const [pitch, middle] = [surface.width / pattern.length, surface.height / 2];
  const gain = (middle - 2) / largest(pattern);
  surface.rule(0, middle, surface.width, 0);
  pattern.forEach((value, channel) => {
    context.fillStyle = value < 0 ? colours.negative : colours.positive;
    context.fillRect(channel * pitch, middle, pitch > 3 ? pitch - 1 : pitch, -value * gain);
    // Weights in different units can be too far apart for bars alone.
    if (pitch > LABEL_WIDTH)
      surface.text(compact(value, 2), (channel + 0.5) * pitch, middle + (value < 0 ? -8 : 10), "center");
  });
}

function scalpPainter(electrodes) {
  const shares = Array.from({ length: GRID * GRID }, (_, point) => {
    const x = (2 * ((point % GRID) + 0.5)) / GRID - 1;
    const y = 1 - (2 * (Math.floor(point / GRID) + 0.5)) / GRID;
    const nearness = electrodes.map(
      ({ place }) => ((x - place[0]) ** 2 + (y - place[1]) ** 2 + SCALP_AREA / electrodes.length) ** -3,
    );
    const total = nearness.reduce((sum, value) => sum + value);
    return nearness.map((value) => value / total);
  });

  return (surface, pattern) => {
    const values = electrodes.map(({ channel }) => pattern[channel]);
    const field = shares.map((row) => row.reduce((sum, share, index) => sum + share * values[index], 0));
    // A component that lies on a channel off the scalp must look faint on it.
    const scale = (largest(field) * largest(pattern)) / largest(values);
    const context = surface.begin();
    const [x, y, radius] = [surface.width / 2, surface.height / 2 + 2, surface.height / 2 - 4];
    const head = new Path2D();
    head.arc(x, y, radius, 0, 2 * Math.PI);
    context.save();
    context.clip(head);
    surface.image(
      GRID,
      GRID,
      (point) => signedPixel(field[point] / scale),
      x - radius,
      y - radius,
      2 * radius,
      2 * radius,
    );
    context.restore();
    const nose = [-5, 0, 5].map((across) => [x + across, y - radius - (across ? 0 : 5)]);
    surface.line(nose, colours.muted);
    context.stroke(head);
    context.fillStyle = `${colours.muted}a0`;
    for (const { place } of electrodes)
      context.fillRect(x + radius * place[0] - 0.5, y - radius * place[1] - 0.5, 1, 1);
  };
}

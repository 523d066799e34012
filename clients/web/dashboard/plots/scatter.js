/** Points on equal axes. The older ones fade, as on a phosphor screen. */

import { compact } from "dashboard/format.js";

const SHADES = 4;

/** `points` are [x, y], oldest first. Both axes run from low to high. Guides are lines in the unit square. */
export function drawScatter(surface, points, [low, high], colour, guides) {
  const context = surface.begin();
  const side = Math.min(surface.width, surface.height) - 2;
  const [left, top] = [Math.floor((surface.width - side) / 2), Math.floor((surface.height - side) / 2)];
  const at = (x, y) => [left + side * x, top + side * (1 - y)];
  for (const edge of [0, side]) {
    surface.rule(left + edge, top, 0, side);
    surface.rule(left, top + edge, side, 0);
  }
  for (const [x0, y0, x1, y1] of guides) surface.line([at(x0, y0), at(x1, y1)], `${colour}40`);
  if (!(high > low)) return;
  surface.text(compact(high, 2), left + 4, top + 9);
  surface.text(compact(low, 2), left + 4, top + side - 8);
  context.fillStyle = colour;
  points.forEach((point, index) => {
    context.globalAlpha = Math.ceil((SHADES * (index + 1)) / points.length) / SHADES;
    const [x, y] = at((point[0] - low) / (high - low), (point[1] - low) / (high - low));
    context.fillRect(x - 0.8, y - 0.8, 1.6, 1.6);
  });
  context.globalAlpha = 1;
}

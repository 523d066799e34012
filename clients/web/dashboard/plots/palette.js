/** The style sheet's colours, for the canvases. */

const style = getComputedStyle(document.documentElement);
const variable = (name) => style.getPropertyValue(`--${name}`).trim();
const NAMES = [
  "ground",
  "grid",
  "rule",
  "muted",
  "accent",
  "warning",
  "input",
  "behind",
  "negative",
  "positive",
];
const SERIES = variable("series").split(/\s+/);

export const colours = Object.fromEntries(NAMES.map((name) => [name, variable(name)]));
export const seriesColour = (index) => SERIES[index % SERIES.length];
export const FONT = `10px ${variable("mono")}`;

/** A colour as a transparent pixel of an ImageData, read as a little-endian word. */
export function packed(colour) {
  const rgb = parseInt(colour.slice(1), 16);
  return (rgb >> 16) | (rgb & 0xff00) | ((rgb & 0xff) << 16);
}

const [NEGATIVE, POSITIVE] = [colours.negative, colours.positive].map(packed);

/** The pixel for a value from −1 to 1: blue, through clear, to orange. */
export function signedPixel(value) {
  return (value < 0 ? NEGATIVE : POSITIVE) | ((255 * Math.min(Math.abs(value), 1)) << 24);
}

/** Numbers and names, as they are shown. */

const PREFIXES = ["f", "p", "n", "µ", "m", "", "k", "M", "G", "T"];
const GROUPED = new Intl.NumberFormat("en");

export const count = (value) => GROUPED.format(value || 0);
export const words = (code) => code.replaceAll("_", " ");
export const channelName = (config, index) => config.channel_names?.[index] ?? String(index);

/** With an SI prefix: 12k, 3.4µ. */
export function compact(value, digits = 3) {
  if (!Number.isFinite(value)) return "–";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  if (size === 0 || (size >= 0.01 && size < 1000)) return String(rounded);
  const step = Math.floor(Math.log10(size) / 3);
  const prefix = PREFIXES[step + PREFIXES.indexOf("")];
  return prefix ? Number((rounded / 1000 ** step).toPrecision(digits)) + prefix : rounded.toExponential(0);
}

/** 4 kHz, 5 ms. */
export const quantity = (value, unit) => compact(value).replace(/[a-zµ]?$/i, (prefix) => ` ${prefix}${unit}`);

/** Anything that JSON can hold. */
export function anything(value) {
  if (value === null) return "–";
  if (Array.isArray(value)) return value.length ? `[${value.map(anything).join(", ")}]` : "none";
  if (Number.isInteger(value)) return count(value);
  if (typeof value === "number") return String(Number(value.toPrecision(3)));
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** The `index`-th of … 0.5, 1, 2, 5, 10 …, where 1 is the 0th. */
export function roundNumber(index) {
  const decade = Math.floor(index / 3);
  return [1, 2, 5][index - 3 * decade] * 10 ** decade;
}

/** The index of the round number that is nearest on a log axis. */
export const roundIndex = (value) => Math.round(3 * Math.log10(value));

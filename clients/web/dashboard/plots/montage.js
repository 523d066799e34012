/** Where an electrode lies, worked out from its name in the 10-10 system. */

// Each line of electrodes from the forehead back, in steps of 10% of the way from nasion to inion.
const LINES = { fp: 1, af: 2, f: 3, fc: 4, ft: 4, c: 5, t: 5, cp: 6, tp: 6, p: 7, po: 8, o: 9, i: 10 };
const OLD_NAMES = { t3: "t7", t4: "t8", t5: "p7", t6: "p8" };
// The ring through Fpz, T7 and Oz, where that through the nasion and the ears is 1.
const RING = 0.8;

/** [to the right, to the front], seen from above, or null for a name that is not a place on the scalp. */
export function placeOf(label) {
  const name = label.toLowerCase().replace(/^eeg\s*|[-.\s]+(ref|le|avg)?$/g, "");
  const [, letters, number] = /^([a-z]+?)(z|10|[1-9])$/.exec(OLD_NAMES[name] ?? name) ?? [];
  if (!Object.hasOwn(LINES, letters)) return null;
  const line = LINES[letters];
  const midline = 1 - line / 5;
  if (number === "z") return [0, midline];
  // Numbers 7 and 8 are on the ring, as are 1 and 2 at its front and back.
  const outwards = line === 1 || line >= 9 ? 1 : Math.ceil(number / 2) / 4;
  const [angle, radius] = line === 10 ? [0.9 * Math.PI, 1] : [(line * Math.PI) / 10, RING];
  const side = number % 2 ? -1 : 1;
  return [
    side * outwards * radius * Math.sin(angle),
    midline + outwards * (radius * Math.cos(angle) - midline),
  ];
}

/** A canvas that fills its box at the screen's resolution, and is drawn only when that would show. */

import { element } from "dashboard/dom.js";
import { colours, FONT } from "dashboard/plots/palette.js";

const surfaces = new WeakMap();
const sizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) surfaces.get(target).resize(contentRect);
});
const sights = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) surfaces.get(target).inSight = isIntersecting;
});

export class Surface {
  /** In CSS pixels. */
  width = 0;
  height = 0;
  inSight = false;
  #drawn = null;

  constructor(description, box = element("span", { className: "plot" })) {
    this.box = box;
    this.canvas = element("canvas", { role: "img", ariaLabel: description });
    this.context = this.canvas.getContext("2d");
    box.append(this.canvas);
    surfaces.set(this.canvas, this);
    sizes.observe(this.canvas);
    sights.observe(this.canvas);
  }

  resize({ width, height }) {
    if (!this.canvas.isConnected) for (const observer of [sizes, sights]) observer.unobserve(this.canvas);
    Object.assign(this, { width, height });
    this.#drawn = null;
  }

  /** Whether it must be drawn, given all that its picture depends on. If so, it is now taken as drawn. */
  isDue(...causes) {
    if (!this.inSight || this.width < 1 || this.height < 1) return false;
    if (this.#drawn?.every((cause, index) => Object.is(cause, causes[index]))) return false;
    this.#drawn = causes;
    // Finer than this costs more than it shows.
    this.ratio = Math.min(devicePixelRatio, 2);
    const [width, height] = [this.width, this.height].map((length) => Math.ceil(length * this.ratio));
    if (this.canvas.width !== width || this.canvas.height !== height)
      Object.assign(this.canvas, { width, height });
    return true;
  }

  /** A blank context, in CSS pixels. */
  begin() {
    const { context, ratio } = this;
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.clearRect(0, 0, this.width + 1, this.height + 1);
    return Object.assign(context, { font: FONT, textBaseline: "middle", lineJoin: "round" });
  }

  /** Through [x, y] points. One that is not finite breaks it. */
  line(points, colour, lineWidth = 1) {
    const context = Object.assign(this.context, { strokeStyle: colour, lineWidth });
    context.beginPath();
    let joined = false;
    for (const [x, y] of points) {
      const sound = Number.isFinite(x + y);
      if (sound) context[joined ? "lineTo" : "moveTo"](x, y);
      joined = sound;
    }
    context.stroke();
  }

  /** A crisp line that is level or upright. */
  rule(x, y, width, height, colour = colours.rule) {
    this.context.fillStyle = colour;
    this.context.fillRect(Math.round(x), Math.round(y), width || 1, height || 1);
  }

  text(text, x, y, textAlign = "left") {
    Object.assign(this.context, { fillStyle: colours.muted, textAlign }).fillText(text, x, y);
  }

  /** Stretches an image of `columns` × `rows` over a rectangle. */
  image(columns, rows, pixelAt, ...rectangle) {
    const image = new ImageData(columns, rows);
    const pixels = new Uint32Array(image.data.buffer);
    for (let index = 0; index < pixels.length; index++) pixels[index] = pixelAt(index);
    const source = new OffscreenCanvas(columns, rows);
    source.getContext("2d").putImageData(image, 0, 0);
    this.context.drawImage(source, ...rectangle);
  }
}

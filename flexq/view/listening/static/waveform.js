// The original's waveform with the range and the cursor. It never shows what is being played.

import { clock } from "./text.js";

const COLUMNS = 1200;
const DRAG_PIXELS = 5;
const TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15];
const TICK_PIXELS = 80;

export class Waveform {
  #start = 0;
  #duration = 1;
  #drag = null;

  // `seek` and `choose` get seconds from the start of the excerpt.
  constructor(element, axis, { seek, choose }) {
    Object.assign(this, { element, axis });
    element.onpointerdown = (event) => {
      if (event.button !== 0) return;
      element.setPointerCapture(event.pointerId);
      this.#drag = { x: event.clientX, range: null };
    };
    element.onpointermove = ({ clientX }) => {
      const drag = this.#drag;
      if (drag && (drag.range || Math.abs(clientX - drag.x) > DRAG_PIXELS)) {
        drag.range = [drag.x, clientX].map((x) => this.#timeAt(x)).sort((a, b) => a - b);
      }
    };
    element.onpointerup = () => {
      if (this.#drag?.range) choose(...this.#drag.range);
      else if (this.#drag) seek(this.#timeAt(this.#drag.x));
    };
    element.onlostpointercapture = () => (this.#drag = null);
    new ResizeObserver(() => this.#drawAxis()).observe(axis);
  }

  draw(buffer, start) {
    [this.#start, this.#duration] = [start, buffer.duration];
    const peaks = new Float32Array(Math.min(COLUMNS, buffer.length));
    for (let channel = 0; channel < buffer.numberOfChannels; channel++) {
      const samples = buffer.getChannelData(channel);
      for (let at = 0; at < samples.length; at++) {
        const column = Math.floor((at * peaks.length) / samples.length);
        peaks[column] = Math.max(peaks[column], Math.abs(samples[at]));
      }
    }
    const scale = 0.9 / (Math.max(...peaks) || 1);
    const outline = (sign) =>
      Array.from(peaks, (peak, at) => `${(at + 0.5) / peaks.length},${sign * (0.006 + scale * peak)}`);
    this.element.querySelector("path").setAttribute("d", `M${[...outline(1), ...outline(-1).reverse()].join(" ")}Z`);
    this.#drawAxis();
  }

  mark(position, range) {
    range = this.#drag?.range ?? range;
    const shade = this.element.querySelector(".range");
    shade.hidden = !range;
    if (range) [shade.style.left, shade.style.width] = [range[0], range[1] - range[0]].map((t) => this.#share(t));
    this.element.querySelector(".cursor").style.left = this.#share(position);
  }

  #drawAxis() {
    const pixels = this.axis.clientWidth / this.#duration;
    const step = TICKS.find((seconds) => seconds * pixels >= TICK_PIXELS) ?? TICKS.at(-1);
    const labels = [];
    for (let time = 0; (this.#duration - time) * pixels > 0.7 * TICK_PIXELS; time += step) {
      const label = document.createElement("span");
      label.textContent = clock(this.#start + time, step < 1 ? 1 : 0);
      label.style.left = this.#share(time);
      labels.push(label);
    }
    this.axis.replaceChildren(...labels);
  }

  #share(seconds) {
    return `${(100 * seconds) / this.#duration}%`;
  }

  #timeAt(x) {
    const { left, width } = this.element.getBoundingClientRect();
    return Math.min(Math.max((x - left) / width, 0), 1) * this.#duration;
  }
}

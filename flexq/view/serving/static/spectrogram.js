// The picture of the part in view. The server sends levels, which get their colours here.

import { $, ask, clamp, clock, element, report } from "./parts.js";

const BINS = 256;
const DAMAGED = 255;
const RANGE = 150; // levels, of half a decibel, from the loudest down to black
const QUIETEST_TOP = 160; // so that faint noise does not look loud
const PIXELS_A_SECOND = 35; // at first
const LEAST_SAMPLES = 2048;
const STOPS = [[8, 10, 20], [38, 22, 84], [122, 35, 118], [205, 66, 92], [248, 146, 70], [253, 240, 178]];
const DAMAGE_COLOUR = [110, 110, 120];
const TIME_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300];

const COLOURS = Array.from({ length: RANGE + 1 }, (_, level) => {
  const at = (level / RANGE) * (STOPS.length - 1);
  const low = Math.min(Math.floor(at), STOPS.length - 2);
  return STOPS[low].map((value, part) => value + (STOPS[low + 1][part] - value) * (at - low));
});

/** The seconds in view. */
export const view = { start: 0, length: 1 };

let recording = null;
let channel = 0;
let isFetching = false;
let isStale = false;

export function open(newRecording, newChannel, time) {
  [recording, channel] = [newRecording, newChannel];
  $("levels").width = 0;
  drawPitches();
  move(time, Math.min($("picture").clientWidth / PIXELS_A_SECOND, longest()), 0.25);
}

export function chooseChannel(newChannel) {
  channel = newChannel;
  refresh();
}

/** Turn to `time` if it is out of view, and have it at the share `place` of the width. */
export function follow(time, place) {
  if (time < view.start || time > view.start + view.length + 1e-6) move(time, view.length, place);
}

export function zoom(factor, time) {
  const least = Math.min(LEAST_SAMPLES / recording.rate, longest());
  move(time, clamp(view.length / factor, least, longest()), 0.5);
}

/** Where `time` is, as a CSS share of the picture's width. */
export const place = (time) => `${(100 * (time - view.start)) / view.length}%`;

export function timeAt(clientX) {
  const { left, width } = $("picture").getBoundingClientRect();
  return view.start + view.length * clamp((clientX - left) / width, 0, 1);
}

const longest = () => Math.min(recording.duration, recording.longest_view);

function move(time, length, share) {
  view.length = length;
  view.start = clamp(time - share * length, 0, recording.duration - length);
  $("zoom-out").disabled = length >= longest();
  $("zoom-in").disabled = length <= LEAST_SAMPLES / recording.rate;
  if (!length) return $("ticks").replaceChildren();
  drawTicks();
  refresh();
}

/** One request at a time, so that dragging the seek bar does not pile up work. */
async function refresh() {
  isStale = true;
  if (isFetching) return;
  isFetching = $("picture").ariaBusy = true;
  while (isStale) {
    isStale = false;
    const columns = clamp(Math.round($("picture").clientWidth * devicePixelRatio), 1, 1600);
    const query = { spectrogram: "", start: view.start, end: view.start + view.length, channel, columns };
    try {
      const levels = new Uint8Array(await (await ask(recording.url, query)).arrayBuffer());
      if (!isStale) paint(levels, columns);
    } catch (error) {
      if (!isStale) report(error);
    }
  }
  isFetching = $("picture").ariaBusy = false;
}

function paint(levels, columns) {
  const top = levels.reduce((most, level) => (level > most && level < DAMAGED ? level : most), QUIETEST_TOP);
  const image = new ImageData(columns, BINS);
  image.data.fill(255);
  levels.forEach((level, at) => {
    const colour = level === DAMAGED ? DAMAGE_COLOUR : COLOURS[Math.max(level - top + RANGE, 0)];
    const pixel = 4 * ((BINS - 1 - (at % BINS)) * columns + Math.floor(at / BINS));
    for (let part = 0; part < 3; part++) image.data[pixel + part] = colour[part];
  });
  Object.assign($("levels"), { width: columns, height: BINS }).getContext("2d").putImageData(image, 0, 0);
  if (levels.includes(DAMAGED)) report(new Error("The recording is damaged where the picture is grey."));
}

function drawTicks() {
  const room = $("picture").clientWidth / (8 * clock(view.start + view.length, view.length < 5 ? 2 : 0).length + 25); // for so many labels
  const step = TIME_STEPS.find((step) => view.length / step <= room) ?? TIME_STEPS.at(-1);
  const decimals = Math.max(-Math.floor(Math.log10(step)), 0);
  const ticks = [];
  for (let n = Math.ceil(view.start / step); n * step < view.start + view.length * (1 - 0.7 / room); n++) {
    ticks.push(element("span", "", clock(n * step, decimals)));
    ticks.at(-1).style.left = place(n * step);
  }
  $("ticks").replaceChildren(...ticks);
}

function drawPitches() {
  const top = recording.rate / 2000;
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100].find((step) => top / step <= 5);
  const labels = [];
  for (let n = 1; n * step < 0.95 * top; n++) {
    labels.push(element("span", "", `${+(n * step).toFixed(1)} kHz`));
    labels.at(-1).style.bottom = `${(100 * n * step) / top}%`;
  }
  $("pitches").replaceChildren(...labels);
}

addEventListener("resize", () => recording?.duration && drawTicks());

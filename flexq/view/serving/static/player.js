// The open recording: its facts, its controls, its range and its link.

import { $, ask, chip, clamp, clock, element, icon, report, seconds, size } from "./parts.js";
import * as sound from "./sound.js";
import * as picture from "./spectrogram.js";

const DRAG_PIXELS = 5;

let recording = null;
let range = null; // [start, end] in seconds, once one is chosen
let wanted = null; // the address last asked for
let isSliding = false;

export const isOpen = () => recording !== null;

/** Open `url` at the moment that a link's `query` describes. */
export async function open(url, query, playing) {
  wanted = url;
  const facts = await (await ask(url, { about: "" })).json();
  if (wanted !== url) return;
  recording = { ...facts, url };
  const number = (name, most) => clamp(seconds(query.get(name) ?? "") || 0, 0, most);
  const [time, channel] = [number("t", facts.duration), Math.floor(number("channel", facts.channels))];
  describe(channel);
  sound.open(recording, channel, time, playing);
  picture.open(recording, channel, time);
  select(number("from", facts.duration), number("to", facts.duration));
}

export function close() {
  recording = wanted = null;
  sound.close();
  $("player").hidden = true;
  document.title = "flexq";
}

export const toggle = sound.toggle;
export const skip = (by) => seek(sound.time() + by);
export const startRange = () => select(sound.time(), range?.[1] > sound.time() ? range[1] : recording.duration);
export const endRange = () => select(range?.[0] < sound.time() ? range[0] : 0, sound.time());
export const clearRange = () => select(0, 0);

export function seek(time) {
  report();
  sound.seek(time);
  picture.follow(sound.time(), 0.25);
  draw();
}

export function zoom(factor) {
  picture.zoom(factor, sound.time());
  draw();
}

export function nextChannel() {
  $("channel").selectedIndex = ($("channel").selectedIndex + 1) % $("channel").length;
  $("channel").onchange();
}

/** Put this moment in the address bar, and on the clipboard where the browser allows that. */
export async function link() {
  const query = new URLSearchParams({ t: sound.time().toFixed(2) });
  if ($("channel").selectedIndex) query.set("channel", $("channel").selectedIndex);
  if (range) ["from", "to"].forEach((name, side) => query.set(name, range[side].toFixed(2)));
  history.replaceState(null, "", `#${recording.url}?${query}`);
  try {
    await navigator.clipboard.writeText(location.href);
    $("link").textContent = "Copied";
  } catch {
    $("link").textContent = "See the address bar";
  }
  setTimeout(() => ($("link").textContent = "Copy link"), 2000);
}

function describe(channel) {
  const { name, url, rate, channels, mode, bitrate, duration, tags } = recording;
  document.title = `${name} – flexq`;
  $("title").textContent = name;
  const layout = ["mono", "stereo"][channels - 1] ?? `${channels} channels`;
  const coding = bitrate === null ? mode : `${mode}, ${bitrate.toFixed(1)} kb/s`;
  $("facts").textContent = [`${rate / 1000} kHz ${layout}`, coding, size(recording.size)].join(" · ");
  $("tags").replaceChildren(...tags.map(chip));
  $("duration").textContent = clock(duration, 1);
  $("seek").max = duration;
  $("whole").href = `./${url}`;
  const each = Array.from({ length: channels > 1 ? channels : 0 }, (_, n) => `Channel ${n + 1}`);
  $("channel").replaceChildren(...["All channels", ...each].map((text) => element("option", "", text)));
  $("channel").selectedIndex = channels > 1 ? channel : 0;
  $("channel").hidden = channels < 2;
  $("player").hidden = false;
}

function select(start, end) {
  range = start < end ? [start, end] : null;
  $("from").value = range ? clock(start, 2) : "";
  $("to").value = range ? clock(end, 2) : "";
  draw();
}

/** What a download holds: the chosen range, or else the part in view. */
const extent = () => range ?? [picture.view.start, picture.view.start + picture.view.length];

function draw() {
  if (!recording) return;
  const time = isSliding ? $("seek").valueAsNumber : sound.time();
  picture.follow(time, isSliding ? 0.5 : 0);
  $("time").textContent = $("seek").ariaValueText = clock(time, 1);
  $("seek").value = time;
  $("playhead").style.left = picture.place(time);
  const [start, end] = extent();
  [$("from").placeholder, $("to").placeholder] = [clock(start, 2), clock(end, 2)];
  $("selection").hidden = !range;
  const shown = (at) => picture.place(clamp(at, picture.view.start - 1, picture.view.start + picture.view.length + 1));
  Object.assign($("selection").style, { left: shown(start), right: `calc(100% - ${shown(end)})` });
  const action = sound.isPlaying() ? "Pause" : "Play";
  if ($("play").ariaLabel !== action) $("play").replaceChildren(icon(action.toLowerCase()));
  $("play").ariaLabel = action;
}

async function download() {
  const [start, end] = extent();
  const query = { format: $("format").value, start, end, channel: $("channel").selectedIndex };
  $("download").disabled = true;
  report();
  try {
    const response = await ask(recording.url, query);
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''").at(-1));
    const href = URL.createObjectURL(await response.blob());
    Object.assign(element("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    report(error);
  }
  $("download").disabled = false;
}

$("play").onclick = toggle;
$("back").onclick = () => skip(-5);
$("forward").onclick = () => skip(5);
$("zoom-in").onclick = () => zoom(2);
$("zoom-out").onclick = () => zoom(0.5);
$("link").onclick = link;
$("download").onclick = download;
$("speed").onchange = () => sound.setSpeed(Number($("speed").value));
$("channel").onchange = () => [sound, picture].forEach((part) => part.chooseChannel($("channel").selectedIndex));

$("seek").oninput = () => {
  isSliding = true;
  draw();
};
$("seek").onchange = $("seek").onpointerup = () => {
  if (!isSliding) return;
  isSliding = false;
  seek($("seek").valueAsNumber);
};

$("from").onchange = $("to").onchange = () => {
  const [from, to] = [$("from").value.trim(), $("to").value.trim()];
  if (!from && !to) return clearRange();
  const [start, end] = [from ? seconds(from) : 0, to ? seconds(to) : Infinity];
  if (Number.isNaN(start + end)) return report(new Error("A time is seconds, or [h:]m:s."));
  report();
  select(start, end > start ? Math.min(end, recording.duration) : recording.duration);
};

$("picture").onpointerdown = (down) => {
  if (down.button) return;
  const area = $("picture");
  const anchor = picture.timeAt(down.clientX);
  let isDrag = false;
  area.setPointerCapture(down.pointerId);
  area.onpointermove = ({ clientX }) => {
    isDrag ||= Math.abs(clientX - down.clientX) > DRAG_PIXELS;
    if (isDrag) select(Math.min(anchor, picture.timeAt(clientX)), Math.max(anchor, picture.timeAt(clientX)));
  };
  area.onpointerup = () => seek(isDrag && range ? range[0] : anchor);
  area.onlostpointercapture = () => (area.onpointermove = area.onpointerup = null);
};

let frame = null;
function animate() {
  cancelAnimationFrame(frame);
  draw();
  if (recording && sound.isPlaying()) frame = requestAnimationFrame(animate);
}
for (const event of ["play", "pause", "emptied"]) $("audio").addEventListener(event, animate);

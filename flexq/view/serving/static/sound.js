// Plays a recording of any length through one <audio>, which is given a stretch at a time.

import { $, address, ask, clamp, report } from "./parts.js";

const audio = $("audio");

let recording = null;
let channel = 0;
let origin = 0; // where the present stretch starts, in seconds
let limit = 0; // and where it must end
let isWanted = false; // whether the listener last asked for sound, or for a pause

export const time = () => Math.min(origin + audio.currentTime, recording.duration);
export const isPlaying = () => !audio.paused;

export function open(newRecording, newChannel, start, playing) {
  [recording, channel] = [newRecording, newChannel];
  load(start, playing);
}

export function close() {
  audio.removeAttribute("src");
  audio.load();
}

export function chooseChannel(newChannel) {
  open(recording, newChannel, time(), isPlaying());
}

export function seek(to) {
  to = clamp(to, 0, recording.duration);
  if (!audio.error && to >= origin && to < origin + audio.duration) audio.currentTime = to - origin;
  else load(to, isPlaying() && to < recording.duration);
}

export function toggle() {
  isWanted = !isPlaying();
  if (isPlaying()) audio.pause();
  else if (isAtEnd()) load(0, true);
  else if (audio.error) load(time(), true);
  else play();
}

export function setSpeed(speed) {
  audio.playbackRate = audio.defaultPlaybackRate = speed;
}

const isAtEnd = () => time() > recording.duration - 0.01;

// A browser may refuse to play before a click. The button then goes on saying "Play".
const play = () => audio.play().catch(() => {});

function load(start, playing, end = recording.duration) {
  [origin, limit, isWanted] = [start, end, playing];
  if (start >= end) return close();
  audio.src = address(recording.url, { play: "", start, end, channel });
  if (playing) play();
}

audio.onended = () => isAtEnd() || load(time(), true);

// The element does not say why it failed. If that was damage further on, play as far as that.
audio.onerror = async () => {
  const [source, at] = [audio.src, time()];
  audio.pause();
  try {
    const { until, problem } = await (await ask(recording.url, { damage: "", start: at })).json();
    if (audio.src !== source) return;
    if (until > at + 0.01 && until < limit) return load(at, isWanted, until);
    if (problem) throw new Error(problem);
    await ask(recording.url, { play: "", start: at }, { headers: { Range: "bytes=0-4095" } });
    throw new Error("The sound broke off.");
  } catch (error) {
    if (audio.src === source) report(error);
  }
};

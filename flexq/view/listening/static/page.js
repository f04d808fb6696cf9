// Joins the server, the player and the controls.

import { showResults, showVersions } from "./lists.js";
import { Player } from "./player.js";
import { $, clock, secondsOf } from "./text.js";
import { Waveform } from "./waveform.js";

const SHORTEST_RANGE = 0.1;
const LETTERS = "ABX"; // in the order of the player's buffers
const main = document.querySelector("main");

let recording, player, excerpt;
let tests = [];
let sounds = []; // those of LETTERS
let hasHeardX = false;
let isBusy = false;

const running = () => (tests.at(-1)?.state === "running" ? tests.at(-1) : null);
const hasRange = () => player.from > 0 || player.to < excerpt.duration;

async function ask(path, fields = {}, method = "GET") {
  const response = await fetch(`${path}?${new URLSearchParams(fields)}`, { method }).catch(() => {
    throw new Error("flexq does not answer. Is the command still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.headers.get("Content-Type") === "application/json" ? response.json() : response.arrayBuffer();
}

// The samples come bare, so no decoder or resampler of the browser touches them.
async function audio(path, fields, { frames, channels } = excerpt) {
  const samples = new Float32Array(await ask(path, fields));
  const buffer = new AudioBuffer({ length: frames, numberOfChannels: channels, sampleRate: recording.rate });
  for (let each = 0; each < channels; each++) buffer.copyToChannel(samples.subarray(each * frames), each);
  return buffer;
}

// Whatever waits for the server runs alone, and shows its error.
async function exclusively(work) {
  if (isBusy) return;
  isBusy = $("error").hidden = true;
  if (excerpt) show();
  try {
    await work();
  } catch (error) {
    $("error").textContent = error.message;
    $("error").hidden = false;
  }
  isBusy = main.ariaBusy = false;
  if (excerpt) show();
}

async function openExcerpt(start, channel) {
  main.ariaBusy = true;
  const fields = { start, channel };
  const about = await ask("excerpt", fields);
  const buffers = await Promise.all(about.versions.map((_, index) => audio(`excerpt/${index}`, fields, about)));
  const hasMoved = start !== excerpt?.start;
  excerpt = { ...about, ...fields, buffers, duration: buffers[0].duration };
  if (!about.versions[player.selected].has_audio) player.select(0);
  player.load(buffers);
  if (hasMoved) {
    player.setRange(0, excerpt.duration);
    player.seek(0);
  }
  waveform.draw(buffers[0], start);
  showVersions(about.versions, hear);
}

function goTo(seconds, channel = excerpt.channel) {
  const start = Math.min(Math.max(Math.floor(seconds), 0), Number($("overview").max));
  if (running() || (start === excerpt.start && channel === excerpt.channel)) show();
  else exclusively(() => openExcerpt(start, channel));
}

// Take the server's list of tests, and play what goes with it. Every trial starts on A.
async function follow(list) {
  player.pause();
  player.select(0);
  player.load([]);
  if (list.length !== tests.length) sounds = [];
  [tests, hasHeardX] = [list, false];
  showResults(tests);
  const fetched = (letter) => audio(`tests/${tests.length}/${letter}`);
  sounds = running() ? [sounds[0] ?? (await fetched("A")), sounds[1] ?? (await fetched("B")), await fetched("X")] : [];
  player.load(running() ? sounds : excerpt.buffers, Boolean(running()));
  player.seek(player.from);
}

function post(path, fields) {
  exclusively(async () => follow(await ask(path, fields, "POST")));
}

function answer(letter) {
  if (!running() || !hasHeardX) return;
  const [from, to] = [excerpt.start + player.from, excerpt.start + player.to];
  post(`tests/${tests.length}/answer`, { trial: running().answered + 1, letter, from, to });
}

function play() {
  player.context.resume();
  player.play();
  hasHeardX ||= player.isPlaying && LETTERS[player.selected] === "X";
}

function hear(index) {
  if (isBusy || !(running() || excerpt.versions[index]?.has_audio)) return;
  player.select(index);
  play();
  if (index && !running()) $("against").value = index;
  show();
}

function choose(from, to) {
  [from, to] = [Math.max(from, 0), Math.min(to, excerpt.duration)];
  if (to - from >= Math.min(SHORTEST_RANGE, excerpt.duration)) player.setRange(from, to);
}

function seek(seconds) {
  if (seconds < player.from || seconds > player.to) choose(0, Infinity);
  player.seek(seconds);
}

function show() {
  const test = running();
  main.classList.toggle("is-testing", Boolean(test));
  $("testing").hidden = !test;
  $("comparing").hidden = $("setup").hidden = Boolean(test);
  $("results").hidden = Boolean(test) || !tests.length;
  $("excerpts").disabled = $("channel").disabled = Boolean(test);
  $("begin").disabled = !$("against").length;
  if (!isBusy) {
    $("start").value = clock(excerpt.start);
    [$("overview").value, $("channel").value] = [excerpt.start, excerpt.channel];
  }
  [...$("versions").children].forEach((row, index) => (row.ariaPressed = index === player.selected));
  if (!test) return;
  $("trial").textContent = `Trial ${test.answered + 1} of ${test.trials}`;
  $("progress").value = test.answered / test.trials;
  $("b-name").textContent = test.b.name;
  for (const button of $("letters").children) button.ariaPressed = button.value === LETTERS[player.selected];
  for (const button of $("answers").children) button.disabled = isBusy || !hasHeardX;
}

function animate() {
  const time = (seconds) => clock(excerpt.start + seconds, 1);
  const texts = {
    play: player.isPlaying ? "Pause" : "Play",
    time: time(player.position),
    range: hasRange() ? `${time(player.from)} – ${time(player.to)}` : "Drag to choose a range",
  };
  for (const [id, text] of Object.entries(texts)) if ($(id).textContent !== text) $(id).textContent = text;
  $("whole").hidden = !hasRange();
  waveform.mark(player.position, hasRange() ? [player.from, player.to] : null);
  requestAnimationFrame(animate);
}

function onKey(event) {
  const key = event.key.toUpperCase();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target === $("start")) return;
  if (key.startsWith("ARROW") ? event.target.matches("input, select") : event.repeat) return;
  const action = {
    " ": () => $("play").click(),
    L: () => $("loop").click(),
    P: () => $("earlier").click(),
    N: () => $("later").click(),
    R: () => player.seek(player.from),
    I: () => choose(player.position, player.to),
    O: () => choose(player.from, player.position),
    ESCAPE: () => choose(0, Infinity),
    ARROWLEFT: () => player.seek(player.position - 1),
    ARROWRIGHT: () => player.seek(player.position + 1),
  }[key];
  if (action) action();
  else if (!running() && /^[1-9]$/.test(key)) hear(key - 1);
  else if (running() && event.shiftKey && /^[AB]$/.test(key)) answer(key);
  else if (running() && /^[ABX]$/.test(key)) hear(LETTERS.indexOf(key));
  else return;
  event.preventDefault();
}

function connectControls() {
  const step = recording.excerpt_seconds;
  $("play").onclick = () => (player.isPlaying ? player.pause() : play());
  $("loop").onclick = () => {
    player.setLooping(!player.isLooping);
    $("loop").ariaPressed = player.isLooping;
  };
  $("whole").onclick = () => choose(0, Infinity);
  $("earlier").onclick = () => goTo(excerpt.start - step);
  $("later").onclick = () => goTo(excerpt.start + step);
  $("overview").oninput = ({ target }) => ($("start").value = clock(target.valueAsNumber));
  $("overview").onchange = ({ target }) => goTo(target.valueAsNumber);
  $("start").onchange = ({ target }) => {
    if (!target.reportValidity()) return;
    goTo(secondsOf(target.value));
    target.blur();
  };
  $("channel").onchange = ({ target }) => goTo(excerpt.start, Number(target.value));
  $("begin").onclick = () => {
    const { start, channel } = excerpt;
    post("tests", { start, channel, version: $("against").value, trials: $("trials").value });
  };
  $("abandon").onclick = () => post(`tests/${tests.length}/stop`);
  for (const button of $("letters").children) button.onclick = () => hear(LETTERS.indexOf(button.value));
  for (const button of $("answers").children) button.onclick = () => answer(button.value);
  document.onkeydown = onKey;
}

function showRecording() {
  const { name, duration, channels, excerpt_seconds: seconds } = recording;
  document.title = `${name} – flexq listen`;
  $("name").textContent = name;
  $("duration").textContent = `of ${clock(duration)}`;
  $("overview").max = Math.max(Math.ceil(duration) - seconds, 0);
  $("excerpts").hidden = $("excerpt-keys").hidden = duration <= seconds;
  $("channel").hidden = channels === 1;
  for (let each = 0; each <= channels; each++) {
    $("channel").add(new Option(each ? `Channel ${each}` : channels > 2 ? "All, mixed" : "Stereo", each));
  }
}

const waveform = new Waveform($("waveform"), $("axis"), {
  seek: (seconds) => excerpt && seek(seconds),
  choose: (from, to) => excerpt && choose(from, to),
});

exclusively(async () => {
  recording = await ask("recording");
  showRecording();
  if (navigator.audioSession) navigator.audioSession.type = "playback"; // or an iPhone on silent is mute
  player = new Player(new AudioContext({ sampleRate: recording.rate }));
  tests = await ask("tests");
  await openExcerpt(running()?.start ?? recording.start, running()?.channel ?? 0);
  if (excerpt.start === recording.start) choose(...recording.range.map((time) => time - excerpt.start));
  connectControls();
  animate();
  await follow(tests);
});

// Plays versions of one length in step. All of them run all the time, and a switch only turns
// one up and the others down, so it takes no time and keeps the position to the sample.

const LEAD = 0.02; // seconds by which a change is scheduled ahead, so that all its parts coincide
const GLIDE = 0.001; // the time constant of a change of gain
const DIP = 0.008;
const EDGE = 0.005; // the fade at each end of the range

export class Player {
  selected = 0;
  isLooping = true;
  from = 0;
  to = 0;
  #buffers = [];
  #isBlind = false;
  #run = null;
  #position = 0;

  constructor(context) {
    this.context = context;
  }

  // Versions that differ partly cancel in a crossfade, and equal ones do not. That would give X
  // away, so when `isBlind` one fades out before the next fades in.
  load(buffers, isBlind = false) {
    this.#changing(() => {
      this.#buffers = buffers;
      this.#isBlind = isBlind;
    });
  }

  get isPlaying() {
    return this.#run !== null;
  }

  get position() {
    return this.#positionAt(this.context.currentTime);
  }

  seek(seconds) {
    this.#changing(() => (this.#position = seconds));
  }

  setRange(from, to) {
    this.#changing(() => ([this.from, this.to] = [this.#onSample(from), this.#onSample(to)]));
  }

  setLooping(isLooping) {
    this.#changing(() => (this.isLooping = isLooping));
  }

  select(index) {
    this.selected = index;
    const run = this.#run;
    if (!run) return;
    const out = Math.max(this.#soon(), run.settled);
    run.settled = out + (this.#isBlind ? DIP : 0);
    run.gains.forEach(({ gain }, each) => {
      if (this.#isBlind || each !== index) gain.setTargetAtTime(0, out, GLIDE);
      if (each === index) gain.setTargetAtTime(1, run.settled, GLIDE);
    });
  }

  play(began = this.#soon()) {
    if (this.#run || !this.#buffers.length) return;
    const { context, from, to, isLooping } = this;
    const offset = this.#onSample(this.#position < to ? Math.max(this.#position, from) : from);
    const edges = new GainNode(context, { gain: 0 });
    const gains = this.#buffers.map(() => new GainNode(context, { gain: 0 }));
    const sources = [...this.#buffers, this.#edgeFades()].map(
      (buffer) => new AudioBufferSourceNode(context, { buffer, loop: isLooping, loopStart: from, loopEnd: to }),
    );
    gains.forEach((gain, each) => sources[each].connect(gain).connect(edges));
    sources.at(-1).connect(edges.gain);
    edges.connect(context.destination);
    for (const source of sources) source.start(began, offset);
    gains[this.selected].gain.setTargetAtTime(1, began, GLIDE);
    const run = (this.#run = { sources, gains, began, offset, settled: began });
    sources.at(-1).onended = () => {
      edges.disconnect();
      if (this.#run !== run) return;
      this.pause();
      this.#position = from;
    };
  }

  pause(at = this.#soon()) {
    const run = this.#run;
    if (!run) return;
    this.#position = this.#positionAt(at);
    this.#run = null;
    const out = Math.max(at, run.settled);
    for (const { gain } of run.gains) gain.setTargetAtTime(0, out, GLIDE);
    for (const source of run.sources) source.stop(out + 2 * DIP);
  }

  // A running source cannot be changed, so new ones take over.
  #changing(change) {
    const wasPlaying = this.isPlaying;
    this.pause();
    change();
    if (this.#position < this.from || this.#position >= this.to) this.#position = this.from;
    if (wasPlaying) this.play();
  }

  #positionAt(time) {
    if (!this.#run) return this.#position;
    const { from, to } = this;
    const reached = this.#run.offset + Math.max(time - this.#run.began, 0);
    return this.isLooping ? from + ((reached - from) % (to - from)) : Math.min(reached, to);
  }

  // The gain along the range. Without it the loop would click, and not alike in every version.
  #edgeFades() {
    const { sampleRate } = this.context;
    const [first, last, fade] = [this.from, this.to, EDGE].map((time) => Math.round(time * sampleRate));
    const buffer = new AudioBuffer({ length: last, sampleRate });
    const gains = buffer.getChannelData(0).fill(1, first);
    for (let step = 0; step < Math.min(fade, (last - first) / 2); step++) {
      gains[first + step] = gains[last - 1 - step] = Math.sin((Math.PI / 2) * (step / fade)) ** 2;
    }
    return buffer;
  }

  #soon() {
    return this.#onSample(this.context.currentTime + LEAD);
  }

  // Between samples the browser would interpolate, which dulls the sound.
  #onSample(seconds) {
    return Math.round(seconds * this.context.sampleRate) / this.context.sampleRate;
  }
}

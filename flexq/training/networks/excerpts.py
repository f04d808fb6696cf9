"""Random excerpts of a corpus, varied in speed, tilt, reverberation, noise and bandwidth."""

import zlib
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import scipy.fft
import soxr

from flexq.errors import AudioError
from flexq.training.corpus import Corpus, pieces
from flexq.training.networks.synthetic import synthetic

HELD_SAMPLES = 120_000_000
"""The most audio kept in memory. A larger corpus is sampled."""

_PIECE_SECONDS, _LEAST_PIECES, _MOST_SECONDS = 16, 2, 100
_SYNTHETIC = 0.04  # of the altered excerpts


class ExcerptSource:
    """Mono excerpts from a bounded random sample of `corpus`, in which a folder is a speaker.

    `variety` is the share of excerpts that are altered.
    """

    def __init__(self, corpus: Corpus, variety: float, seed: int) -> None:
        self.rate, self.seed, self._variety = corpus.rate, seed, variety
        rng = np.random.default_rng(seed)
        length = _PIECE_SECONDS * self.rate
        by_speaker: dict[Path, list[Path]] = {}
        for at in rng.permutation(len(corpus.paths)):
            by_speaker.setdefault(corpus.paths[at].parent, []).append(corpus.paths[at])
        kept: dict[Path, list[np.ndarray]] = {speaker: [] for speaker in by_speaker}
        per_file, held = max(HELD_SAMPLES // length // len(corpus.paths), _LEAST_PIECES), 0
        # One file of each speaker in turn, so that a sample leaves out minutes and not speakers.
        for path in filter(None, chain.from_iterable(zip_longest(*by_speaker.values()))):
            sample: list[np.ndarray] = []
            for seen, piece in enumerate(pieces(path, self.rate, length, corpus.gaps)):
                slot = seen if seen < per_file else rng.integers(seen + 1)
                if slot < per_file and piece.any():
                    sample[slot : slot + 1] = [piece[:, rng.permutation(piece.shape[1])[:2]]]
            kept[path.parent] += sample
            held += sum(piece.size for piece in sample)
            if held >= HELD_SAMPLES:
                break
        self._pieces = [*chain.from_iterable(kept.values())]
        if not self._pieces:
            raise AudioError(f"{corpus.name}: it holds only silence")
        self.checksum = seed
        for piece in self._pieces:
            self.checksum = zlib.crc32(piece.tobytes(), self.checksum)
        weights = np.concatenate([_weights(own, self.rate) for own in kept.values() if own])
        self._weights = weights / weights.sum()

    def draw(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """An excerpt, float32 (length,)."""
        if rng.random() < _SYNTHETIC * self._variety:
            return synthetic(length, self.rate, rng)
        piece = self._pieces[rng.choice(len(self._pieces), p=self._weights)]
        is_varied = rng.random() < self._variety
        speed = 2 ** rng.uniform(-0.3, 0.3) if is_varied and rng.random() < 0.6 else 1.0
        taken = int(length * speed) + 2
        first = rng.integers(len(piece))
        frames = piece.take(np.arange(first, first + taken), axis=0, mode="wrap")
        signal = frames[:, 0]
        if frames.shape[1] == 2:  # the codec sees rotated channels
            angle = rng.choice([0, np.pi / 4, np.pi / 4, -np.pi / 4])
            signal = np.float32(np.cos(angle)) * signal + np.float32(np.sin(angle)) * frames[:, 1]
        if speed != 1:
            signal = soxr.resample(signal, self.rate * speed, self.rate, "MQ")
        signal = signal[:length]
        if is_varied:
            signal = self._vary(signal, rng)
        return signal

    def _vary(self, signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        size = scipy.fft.next_fast_len(len(signal), real=True)
        spectrum = scipy.fft.rfft(signal, size)
        hertz = scipy.fft.rfftfreq(size, 1 / self.rate).astype(np.float32)
        octaves = np.log2(1 + hertz / 100)
        if rng.random() < 0.2:
            time = np.arange(min(self.rate // 2, size)) / self.rate
            room = rng.standard_normal(len(time)) * 10 ** (-3 * time / rng.uniform(0.15, 0.8))
            room *= 10 ** rng.uniform(-1, -0.1) / np.linalg.norm(room)
            spectrum *= 1 + scipy.fft.rfft(room.astype(np.float32), size)
        if rng.random() < 0.3:
            colour = 2 ** (-rng.uniform(0, 1.2) * octaves)
            noise = rng.standard_normal(2 * len(hertz), np.float32).view(np.complex64) * colour
            spectrum += (
                noise
                * 10 ** rng.uniform(-2.3, -0.5)
                * (np.linalg.norm(spectrum) / np.linalg.norm(noise))
            )
        knots = np.arange(12)
        spectrum *= 2 ** np.interp(
            octaves, knots, rng.normal(0, 0.3) * knots + rng.normal(0, 0.4, 12)
        )
        if rng.random() < 0.15:
            spectrum /= 1 + np.minimum(hertz / (self.rate * rng.uniform(0.2, 0.47)), 1.1) ** 80
        varied = scipy.fft.irfft(spectrum, size)[: len(signal)]
        if rng.random() < 0.05:  # edited recordings have stretches of digital silence
            first = rng.integers(len(varied))
            varied[first : first + len(varied) // 8] = 0
        return varied.astype(np.float32)


def _weights(pieces: list[np.ndarray], rate: int) -> np.ndarray:
    """A speaker counts by the root of their seconds, up to a limit, shared among their pieces."""
    seconds = np.array([len(piece) for piece in pieces]) / rate
    return np.sqrt(min(seconds.sum(), _MOST_SECONDS) * seconds) / np.sqrt(seconds).sum()

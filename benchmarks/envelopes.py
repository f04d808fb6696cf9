"""The band envelope against the paper's pattern and gain: `python -m benchmarks.envelopes`.

Both describe the same 16 ms frames of 16 kHz speech, and are measured by the error of the 17 band
levels. A pattern is tried in place of the envelope, and as a predictor that is sent before it.
"""

from pathlib import Path

import click
import numpy as np

import flexq
from benchmarks import clips, markdown
from flexq.bitstream import range_coder as rc
from flexq.codec.learned import envelope
from flexq.codec.learned.part import EAR, Part
from flexq.codec.model.choice import candidates
from flexq.codec.model.dictionary import Dictionary
from flexq.codec.schemes.ear import Ear
from flexq.codec.transform import mlt
from flexq.vectors.fixed_point import OCTAVE

RATE = 16_000
DB = 20 * np.log10(2) / OCTAVE
GAIN_STEP = OCTAVE // 2
RANGE = 60 / DB  # bands this far under a clip's loudest do not count


def _entropy(symbols: np.ndarray) -> float:
    shares = np.unique(symbols, return_counts=True)[1] / len(symbols)
    return float(-(shares * np.log2(shares)).sum())


def _error(levels: np.ndarray, measured: np.ndarray, counted: np.ndarray) -> str:
    return f"{DB * np.sqrt(np.mean((levels - measured)[counted] ** 2)):.1f}"


def _saved_bits(measured: np.ndarray, hint: np.ndarray) -> float:
    """What `hint` takes off a frame's bits, under the best linear prediction of each band."""
    saved = 0.0
    for band in range(measured.shape[1]):
        known = [np.ones((len(hint) - 2, 1)), measured[:-2], measured[1:-1], measured[2:, :band]]
        without, given = (
            np.linalg.lstsq(np.hstack(inputs), measured[2:, band], rcond=None)[1].sum()
            for inputs in (known, [*known, hint[2:]])
        )
        saved += np.log2(without / given) / 2
    return saved


@click.command()
@click.argument("train", type=clips.FOLDER)
@click.argument("test", type=clips.FOLDER)
def main(train: Path, test: Path) -> None:
    """Train dictionaries on TRAIN, and compare them with the envelope on TEST."""
    ear = Ear(candidates("vbr", RATE)["speech"].cached(Part, EAR, RATE))
    k, analyses = ear.frame_length, []
    for clip in clips.load(test):
        signal = clip.at(RATE).pcm[:, 0].astype(np.float32)
        spectra = mlt.transform(signal / signal.std(), k)
        analyses.append(ear.analyse(spectra, np.zeros(len(spectra), np.int8)))
    floors = [np.maximum(each.measured, each.measured.max() - RANGE) for each in analyses]
    measured = np.concatenate(floors).astype(np.float64)
    counted = measured == np.concatenate([each.measured for each in analyses])
    kbps, rows = RATE / k / 1000, []

    for step in (-300, 0, 300):
        encoder, levels = rc.encoder(0), []
        for analysis in analyses:
            quantized = ear.quantize(analysis, step)
            envelope.write(encoder, quantized.symbols, ear.envelope.tables)
            levels.append(quantized.grid.levels)
        bits, error = rc.bits_used(encoder), _error(np.concatenate(levels), measured, counted)
        rows.append(
            [f"Band envelope at step {step}", f"{kbps * bits / len(measured):.2f}", error, ""]
        )

    spectra = np.concatenate([analysis.spectra for analysis in analyses])
    for count in (32, 512):
        dictionary = Dictionary.from_model(flexq.train(train, rate=RATE, patterns=count, frame=k))
        patterns = dictionary.select(spectra, "ml").patterns
        # Each pattern gets its best band levels for these very frames, which favours it.
        shapes = measured - measured.mean(axis=1, keepdims=True)
        means = np.zeros((count, shapes.shape[1]))
        np.add.at(means, patterns, shapes)
        means /= np.maximum(np.bincount(patterns, minlength=count), 1)[:, None]
        gains = np.rint(measured.mean(axis=1) / GAIN_STEP)
        levels = means[patterns] + GAIN_STEP * gains[:, None]
        repeats = patterns[1:] == patterns[:-1]
        bits = (
            _entropy(repeats) + (1 - repeats.mean()) * _entropy(patterns) + _entropy(np.diff(gains))
        )
        saved = kbps * _saved_bits(measured, levels)
        error = _error(levels, measured, counted)
        rows.append([f"{count} patterns and a gain", f"{kbps * bits:.2f}", error, f"{saved:.2f}"])
    header = ["Description", "kb/s", "Error of band levels (dB)", "kb/s saved as a predictor"]
    click.echo(markdown.table(header, rows))


if __name__ == "__main__":
    main()

"""Word error rate of a speech recogniser on coded audio: a check that no codec was tuned to."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import click
import numpy as np
import soxr
from numpy.typing import NDArray

from benchmarks.clips import FOLDER, cached, load
from benchmarks.codecs import PeerError
from benchmarks.codecs.catalogue import CODECS, codec_option, label
from benchmarks.markdown import line, number, table
from flexq.errors import FlexqError

try:
    import jiwer
    import transformers
except ImportError as error:
    raise SystemExit(f"{error}: pip install torch transformers jiwer") from error

MODEL = "openai/whisper-base"
RATE, MAX_SECONDS = 16000, 30  # what Whisper takes in one window
KBPS = 12


@click.command()
@click.argument("corpus", type=FOLDER)
@codec_option(f"opus and flexq at {KBPS}", ("opus", "flexq"))
def main(corpus: Path, choices: Sequence[tuple[str, tuple[float, ...]]]) -> None:
    """Count the words that Whisper hears differently once the English speech in CORPUS is coded.

    The reference is Whisper's own transcript of the original, so CORPUS needs no text.
    """
    clips = load(corpus)
    if max(clip.seconds for clip in clips) > MAX_SECONDS:
        raise click.UsageError(f"clips must last {MAX_SECONDS} s at most")
    references = [_words(clip.pcm / np.float32(32768), clip.rate) for clip in clips]
    words = sum(len(reference.split()) for reference in references)
    if not words:
        raise click.UsageError(f"{MODEL} hears no words in {str(corpus)!r}")
    seconds = sum(clip.seconds for clip in clips)

    click.echo(f"{MODEL}, greedy decoding, {len(clips)} clips, {words} words.\n")
    click.echo(table(["Codec", "Setting", "kb/s", "Errors", "Word error rate"], []), nl=False)
    for name, settings in choices:
        for setting in settings or (KBPS,):
            try:
                trips = [CODECS[name].round_trip(*clip, setting) for clip in clips]
            except (FlexqError, PeerError) as error:
                raise click.ClickException(f"{name}: {error}") from error
            heard = [_words(t.samples, clip.rate) for t, clip in zip(trips, clips, strict=True)]
            edits = jiwer.process_words(references, heard)
            errors = edits.substitutions + edits.deletions + edits.insertions
            kbps = number(sum(trip.size for trip in trips) / 125 / seconds, 2)
            click.echo(
                line([name, label(name, setting), kbps, str(errors), f"{errors / words:.2%}"])
            )


def _words(samples: NDArray[np.floating], rate: int) -> str:
    """The transcript in Whisper's normal form for English: no case, punctuation or variants."""
    text = cached(Path(MODEL).name, _transcribe, samples, rate=rate)
    return str(_processor().tokenizer.normalize(text))


def _transcribe(samples: NDArray[np.floating], rate: int) -> str:
    mono = soxr.resample(samples.mean(axis=1), rate, RATE, "VHQ")
    features = _processor()(mono, sampling_rate=RATE, return_tensors="pt").input_features
    tokens = _model().generate(features, language="en", task="transcribe", do_sample=False)
    return str(_processor().batch_decode(tokens, skip_special_tokens=True)[0])


@cache
def _processor() -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers.WhisperProcessor.from_pretrained(MODEL)


@cache
def _model() -> Any:
    return transformers.WhisperForConditionalGeneration.from_pretrained(MODEL)


if __name__ == "__main__":
    main()

"""A corpus folder as 16-bit clips, and the cache of what was measured on them."""

import hashlib
import json
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

OUTPUT = Path(__file__).parent / "output"
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_EXCERPT_SECONDS = 6

Pcm = NDArray[np.int16]
"""16-bit audio of shape (frames, channels)."""


class Clip(NamedTuple):
    pcm: Pcm
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.pcm) / self.rate

    def at(self, rate: int) -> Clip:
        """This clip at another sample rate."""
        if rate == self.rate:
            return self
        return Clip(to_pcm(soxr.resample(self.pcm / 32768, self.rate, rate, "VHQ")), rate)


def load(corpus: Path) -> list[Clip]:
    """Every WAV and FLAC file under `corpus`, in the order of their paths.

    The last part of `corpus` may be a pattern, which picks some of its parent's folders.
    """
    folders = [corpus] if corpus.is_dir() else corpus.parent.glob(corpus.name)
    found = (path for folder in folders for path in folder.rglob("*"))
    paths = sorted(path for path in found if path.suffix.lower() in (".wav", ".flac"))
    if not paths:
        raise click.UsageError(f"{str(corpus)!r} holds no WAV or FLAC file")
    clips = []
    for path in paths:
        try:
            samples, rate = soundfile.read(path, always_2d=True)
        except soundfile.LibsndfileError as error:
            raise click.ClickException(str(error)) from error
        if not len(samples):
            raise click.ClickException(f"{str(path)!r} holds no audio")
        clips.append(Clip(to_pcm(samples), rate))
    return clips


def excerpts(clips: list[Clip], seconds: float) -> list[Clip]:
    """About so many `seconds`: the middles of clips, or of their parts, from all over a corpus."""
    parts = [
        Clip(pcm, clip.rate)
        for clip in clips
        for pcm in np.array_split(clip.pcm, max(clip.seconds // _EXCERPT_SECONDS, 1))
    ]
    middles = [
        Clip(
            pcm[max(len(pcm) - _EXCERPT_SECONDS * rate, 0) // 2 :][: _EXCERPT_SECONDS * rate], rate
        )
        for pcm, rate in parts
    ]
    share = min(seconds / sum(clip.seconds for clip in middles), 1)
    count = math.ceil(share * len(middles))
    return [middles[at * len(middles) // count] for at in range(count)]


def to_pcm(samples: NDArray[Any]) -> Pcm:
    """Round and saturate samples of full scale 1."""
    return np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)


def cached(name: str, measure: Callable[..., Any], *signals: NDArray[Any], rate: int) -> Any:
    """`measure(*signals, rate)`, kept on disk under `name` and a hash of the audio."""
    digest = hashlib.sha256(repr([rate, [(s.shape, s.dtype.str) for s in signals]]).encode())
    for signal in signals:
        digest.update(signal.tobytes())
    path = OUTPUT / "cache" / name / f"{digest.hexdigest()[:32]}.json"
    if not path.exists():
        text = json.dumps(measure(*signals, rate))
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(text)
        Path(file.name).replace(path)  # another process never reads half a file
    return json.loads(path.read_text())

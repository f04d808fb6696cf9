"""Writes decoded audio as a WAV file of µ-law or A-law, as telephone systems keep calls."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from flexq.bitstream.header import ONE_BYTE_CODINGS, Header
from flexq.codec import one_byte
from flexq.errors import AudioError
from flexq.files.audio.wav_out import write_wav


def write_in_law(
    file: BinaryIO,
    header: Header,
    blocks: Iterable[np.ndarray],
    frames: int | None,
    rewind: bool,
    law: str,
    is_promised: bool,
) -> None:
    """As `write_wav`, with each sample at the law's nearest level.

    That can double an error, so a stream that `is_promised` an accuracy must be on those levels.
    """
    levels = np.unique(one_byte.levels(law)) / np.float32(32768)
    borders = (levels[1:] + levels[:-1]) / 2

    def rounded() -> Iterator[np.ndarray]:
        for block in blocks:
            nearest = levels[np.searchsorted(borders, block)]
            if is_promised and not np.array_equal(nearest, block):
                raise AudioError(
                    f"rounding to {law} would break the stream's guarantee; decode without --law"
                )
            yield nearest

    variant = 1 + ONE_BYTE_CODINGS.index(law)
    as_codes = replace(header, mode="lossless", sample_format="int16", variant=variant)
    write_wav(file, as_codes, rounded(), frames, rewind)

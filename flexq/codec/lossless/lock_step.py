"""Reading several blocks side by side, so that the predictor has a channel in each of its lanes."""

from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from flexq.codec.lossless import predictor
from flexq.errors import StreamError

type Reading[Result] = Generator[predictor.Coded, np.ndarray, Result]
"""A reader that pauses where it needs the predictor: it yields a channel, and gets the samples."""


def run[Result](readings: Sequence[Reading[Result]]) -> list[Result | StreamError]:
    """What each of up to LANES readers returns, or else the error that it raises."""
    results: dict[int, Result | StreamError] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(readings)))
    while True:
        asked = {}
        for number, answer in answers.items():
            try:
                asked[number] = readings[number].send(answer)
            except StopIteration as end:
                results[number] = end.value
            except StreamError as error:
                results[number] = error
        if not asked:
            return [results.pop(number) for number in range(len(readings))]
        answers = dict(zip(asked, predictor.decode(list(asked.values())), strict=True))

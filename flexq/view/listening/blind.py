"""The ABX test. A is the original, B another version, and in each trial X is one of them by lot.

The lots stay here until the last answer. A listener who knew the score could stop while ahead, and
the p-value would then be too small.
"""

import math
import secrets
from dataclasses import asdict
from datetime import datetime
from typing import Any

import numpy as np

from flexq.errors import UsageError
from flexq.view.listening.matching import RATE
from flexq.view.listening.versions import Excerpt

SIGNIFICANT = 0.05
TRIALS = range(5, 101)  # fewer cannot reach significance
_FADE = RATE // 100
_NOISE = 2.0**-22  # its span; about -143 dBFS, yet it changes most samples of a float32


def p_value(right: int, trials: int) -> float:
    """The chance of at least so many right answers by guessing: a one-sided binomial test."""
    return sum(math.comb(trials, count) for count in range(right, trials + 1)) / 2**trials


class BlindTest:
    """A test of a fixed number of trials, between the original and one version of an excerpt."""

    def __init__(self, excerpt: Excerpt, version: int, trials: int) -> None:
        if trials not in TRIALS:
            raise UsageError(f"a test has {TRIALS[0]} to {TRIALS[-1]} trials")
        if not 0 < version < len(excerpt.versions) or not excerpt.versions[version].covered:
            raise UsageError("there is no such version to test")
        a, b = excerpt.versions[0], excerpt.versions[version]
        # Where one file ends first, so do both.
        places = np.arange(len(a.samples), dtype=np.float32)[:, None]
        window = np.clip(np.minimum(places - b.covered.start, b.covered[-1] - places) / _FADE, 0, 1)
        self._pair: tuple[np.ndarray, ...] = a.samples * window, b.samples * window
        self._lots = [secrets.choice("AB") for _ in range(trials)]
        self._answers: list[dict[str, Any]] = []
        self._setting = {
            "began": datetime.now().astimezone().isoformat(timespec="seconds"),
            "a": asdict(a.about),
            "b": asdict(b.about),
            "version": version,
            "start": excerpt.start,
            "channel": excerpt.channel,
            "trials": trials,
        }

    @property
    def is_running(self) -> bool:
        return bool(self._pair)

    @property
    def is_finished(self) -> bool:
        return len(self._answers) == len(self._lots)

    def stop(self) -> None:
        """End the test. If trials are left, it is never scored."""
        self._pair = ()

    def sound(self, letter: str) -> np.ndarray:
        """The samples of "A", "B", or this trial's "X".

        All three take the same work, and have new noise each time, so no checksums are equal.
        """
        self._require_running()
        is_b = np.float32((self._lots[len(self._answers)] if letter == "X" else letter) == "B")
        a, b = self._pair
        noise = np.random.default_rng().random(a.shape, np.float32) - 0.5
        return (1 - is_b) * a + is_b * b + _NOISE * noise

    def answer(self, trial: int, letter: str, heard: tuple[float, float]) -> None:
        """Take the answer to `trial`, from 1, and the range in seconds that was being played."""
        self._require_running()
        if trial != len(self._answers) + 1:
            raise UsageError(f"trial {trial} is not the one that waits for an answer")
        if letter not in ("A", "B") or not all(map(math.isfinite, heard)):
            raise UsageError("an answer is A or B, with the range that was heard")
        self._answers.append({"answer": letter, "heard": [round(time, 3) for time in heard]})
        if self.is_finished:
            self.stop()

    def report(self) -> dict[str, Any]:
        """All that a listener may know by now."""
        state = "running" if self.is_running else "finished" if self.is_finished else "abandoned"
        report = self._setting | {"state": state, "answered": len(self._answers)}
        if not self.is_finished:
            return report
        log = [{"x": x} | answer for x, answer in zip(self._lots, self._answers, strict=True)]
        right = sum(trial["x"] == trial["answer"] for trial in log)
        p = p_value(right, len(log))
        return report | {"right": right, "p_value": p, "significant": p <= SIGNIFICANT, "log": log}

    def _require_running(self) -> None:
        if not self.is_running:
            raise UsageError("this test is over")

"""What each effort does. The numbers were tuned on the training corpora."""

from typing import NamedTuple

from flexq.codec.search.hearing import Resolution


class Plan(NamedTuple):
    """How a search spends its time."""

    resolutions: tuple[Resolution, ...]
    unit: (
        float  # a factor on what a squared step is worth; a lower one makes the measure count more
    )
    envelopes: int = 1  # candidates for each frame
    rounds: int = 0  # of the search for indices


NORMAL = Plan((Resolution(frames=1.5, hops=2, erbs=0.6, weight=1, tilt=0.15, added=1.45),), 1.1)

# The first spectrogram hears harmonics, and the second timing.
BEST_FOR_SPEECH = Plan(
    (
        Resolution(frames=2, hops=2, erbs=0.5, weight=1, tilt=0.2, added=1.45),
        Resolution(frames=1, hops=4, erbs=0.8, weight=0.9, tilt=0.2, added=1.45),
    ),
    unit=0.9,
    envelopes=8,
    rounds=16,
)
BEST_FOR_MUSIC = Plan(
    (
        Resolution(frames=2, hops=2, erbs=1, weight=1, tilt=0.3, added=1),
        Resolution(frames=1, hops=4, erbs=1, weight=2, tilt=0.3, added=1),
    ),
    unit=0.9,
    rounds=16,
)

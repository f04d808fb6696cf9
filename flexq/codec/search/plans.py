"""What each effort does. The numbers were tuned on the training corpora."""

from typing import NamedTuple

from flexq.codec.search.hearing import Resolution

_WIDEBAND = range(12_000, 16_001)  # at other sample rates, the high bands need more weight


class Plan(NamedTuple):
    """How a search spends its time."""

    resolutions: tuple[Resolution, ...]
    unit: float  # a factor on a squared step's worth; a lower one makes the measure count more
    envelopes: int = 1  # candidates for each frame
    rounds: int = 0  # of the search for indices
    price: float = 0.47  # of a bit in the first of those, in squared steps


def plan_for(rate: int, has_texture: bool, is_thorough: bool) -> Plan:
    """The plan of "best" if it `is_thorough`, or else of "normal". Speech models have texture."""
    tilt = 0.18 if has_texture and rate in _WIDEBAND else 0.4
    if not is_thorough:
        return Plan((Resolution(1.5, hops=2, erbs=0.6, weight=1, tilt=tilt, added=1.45),), unit=1.1)
    if has_texture:
        harmonics = Resolution(2, hops=2, erbs=0.5, weight=1, tilt=tilt, added=1.45)
        timing = Resolution(1, hops=4, erbs=0.8, weight=0.9, tilt=tilt, added=1.45)
        return Plan((harmonics, timing), unit=0.9, envelopes=8, rounds=16)
    harmonics = Resolution(2, hops=2, erbs=0.7, weight=1, tilt=tilt, added=1)
    timing = Resolution(1, hops=4, erbs=1, weight=1.5, tilt=tilt, added=1)
    return Plan((harmonics, timing), unit=0.9, rounds=14, price=0.35)

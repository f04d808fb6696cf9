"""What each generation of models has. A generation says which form of each stage arrays are for."""

from typing import NamedTuple

RESTORED = ("envelope", "shaping", "trellis", "context", "restoration")
TEXTURED = ("pitch", "envelope", "shaping", "trellis", "context", "texture", "restoration")
FLAT = ("trellis", "context")


class Generation(NamedTuple):
    """The forms of the stages."""

    context: str  # the module of `learned.context` that runs its context model
    shared_bins: int  # the most bins among zeros that share one run of restoration's network
    chains: tuple[tuple[str, ...], ...]  # for the ear; a part that names no stages has the first


GENERATIONS = {
    1: Generation("single", 4, (RESTORED,)),
    2: Generation("grouped", 32, (RESTORED, TEXTURED)),
}
NEWEST_GENERATION = max(GENERATIONS)

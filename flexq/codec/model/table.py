"""The table of built-in models. It imports no numpy, so `flexq info` can name a model at once."""

from pathlib import Path
from typing import NamedTuple

from flexq.bitstream.header import MAX_RATE

FOLDER = Path(__file__).parents[2] / "models"

RETIRED = range(0)
"""The rates of a model that is kept only to decode old streams."""

_NARROW, _WIDE, _FULL = range(12_000), range(12_000, 16_001), range(16_001, MAX_RATE + 1)
_NETWORKS = ("vbr", "cbr")


class BuiltIn(NamedTuple):
    """A model in `FOLDER`. Its file never changes and its row never leaves."""

    name: str
    hash: str
    modes: tuple[str, ...]
    content: str  # "speech" or "music"
    rates: range  # the sample rates at which an encoder picks it

    @property
    def path(self) -> Path:
        """Its file."""
        return FOLDER / f"{self.name}.fxm"


BUILT_IN = (
    BuiltIn("speech8-v2", "82a2e992d424", _NETWORKS, "speech", _NARROW),
    BuiltIn("speech16-v2", "3f126e01da44", _NETWORKS, "speech", _WIDE),
    BuiltIn("speech48-v2", "1861f70c5f5d", _NETWORKS, "speech", _FULL),
    BuiltIn("music48-v2", "345befaf7d57", _NETWORKS, "music", _FULL),
    BuiltIn("speech16", "eceb68d34be1", _NETWORKS, "speech", RETIRED),
    BuiltIn("speech48", "1c20a0b10c88", _NETWORKS, "speech", RETIRED),
    BuiltIn("music48", "3c079db5592b", _NETWORKS, "music", RETIRED),
    BuiltIn("speech8-ce", "ec8a341c3f48", ("ce",), "speech", _NARROW),
    BuiltIn("speech16-ce", "9c15ff7bf8f4", ("ce",), "speech", _WIDE),
    BuiltIn("speech48-ce", "c34660528b12", ("ce",), "speech", _FULL),
    BuiltIn("music48-ce", "8dc7034eb566", ("ce",), "music", _FULL),
    BuiltIn("speech8-cr", "4b05b943969d", ("cr",), "speech", _NARROW),
    BuiltIn("speech16-cr", "92e8f156fb0f", ("cr",), "speech", _WIDE),
    BuiltIn("speech48-cr", "060fcd0532ea", ("cr",), "speech", _FULL),
    BuiltIn("music48-cr", "77ece11b0f39", ("cr",), "music", _FULL),
)


def built_in_name(model_hash: bytes) -> str | None:
    """The name of the built-in model with this hash, if there is one."""
    return next((row.name for row in BUILT_IN if row.hash == model_hash.hex()), None)

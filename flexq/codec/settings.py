"""The options of an encode, checked. Importing this loads no numerical library."""

import math
import numbers
from dataclasses import dataclass, fields
from typing import Any, Self

from flexq.bitstream.header import MODEL_MODES
from flexq.errors import UsageError
from flexq.quantization.constants import CRITERIA

PAPER_MODES = ("ce", "cr")
FIXED_RATE_MODES = ("cr", "cbr")
MAX_SNR = 120.0
DEFAULT_QUALITY, MAX_QUALITY = 5, 10
EFFORTS = ("fast", "normal", "best")

DEFAULT_BITS_PER_SAMPLE = {"cbr": 1.5, "ce": 2.0, "cr": 4.0}
"""With no rate option. `vbr` then codes at a constant quality instead."""

_LEAST_DEFAULT_CBR = 6000  # bits a second for each channel; the envelope needs them at any rate


@dataclass(frozen=True)
class Settings:
    """How to code. None picks the default.

    Attributes:
        bitrate: kb/s of the whole stream.
        snr: A floor in dB on each channel's SNR, instead of a bitrate.
        mode: One of `MODEL_MODES`.
        criterion: How `ce` and `cr` select pattern and gain.
        lossless: Keep every sample exactly. It goes with no other setting.
        band_snr: A floor in dB on the SNR in every band at every moment. Nor does this.
        quality: A constant quality from 0 to `MAX_QUALITY` in `vbr`, instead of a bitrate.
        effort: One of `EFFORTS`: how long `vbr` searches for what sounds best. The other modes, and
            an SNR, have one search only.
    """

    bitrate: float | None = None
    snr: float | None = None
    mode: str | None = None
    criterion: str | None = None
    lossless: bool = False
    band_snr: float | None = None
    quality: float | None = None
    effort: str | None = None

    def __new__(cls, *_: Any, **options: Any) -> Self:
        names = [field.name for field in fields(cls)]
        if unknown := sorted(options.keys() - names):
            raise UsageError(
                f"unknown option {unknown[0]!r}: the options for coding are {', '.join(names)}"
            )
        return super().__new__(cls)

    def __post_init__(self) -> None:
        if self.mode not in (None, *MODEL_MODES):
            raise UsageError(f"unknown mode {self.mode!r}: choose from {', '.join(MODEL_MODES)}")
        if self.criterion not in (None, *CRITERIA):
            choices = ", ".join(CRITERIA)
            raise UsageError(f"unknown criterion {self.criterion!r}: choose from {choices}")
        if self.effort not in (None, *EFFORTS):
            raise UsageError(f"unknown effort {self.effort!r}: choose from {', '.join(EFFORTS)}")
        for name, value in (
            ("bitrate", self.bitrate),
            ("snr", self.snr),
            ("band_snr", self.band_snr),
            ("quality", self.quality),
        ):
            if not isinstance(value, numbers.Real | None):
                raise UsageError(f"{name} must be a number, not {value!r}")
        if self.bitrate is not None and self.snr is not None:
            raise UsageError("give a bitrate or an SNR, not both")
        if self.bitrate is not None and not 0 < self.bitrate < math.inf:
            raise UsageError(f"the bitrate must be a positive number of kb/s, not {self.bitrate}")
        for snr in self.snr, self.band_snr:
            if snr is not None and not 0 < snr <= MAX_SNR:
                raise UsageError(f"the SNR must be above 0 and at most {MAX_SNR:g} dB, not {snr}")
        if self.lossless not in (False, True):
            raise UsageError(f"lossless must be True or False, not {self.lossless!r}")
        if self.lossless and self.band_snr is not None:
            raise UsageError("ask for lossless coding or a band SNR, not both")
        others = self.bitrate, self.snr, self.mode, self.criterion
        if self.archive_mode and any(setting is not None for setting in others):
            what = "lossless coding" if self.lossless else "a band SNR"
            raise UsageError(f"{what} takes no bitrate, SNR, mode or criterion")
        if self.snr is not None and self.mode in FIXED_RATE_MODES:
            raise UsageError(f"mode {self.mode} has a fixed rate, so it cannot guarantee an SNR")
        if self.criterion is not None and self.mode not in (None, *PAPER_MODES):
            raise UsageError(f"a criterion selects patterns in modes ce and cr, not {self.mode}")
        if self.quality is not None:
            self._check_quality(self.quality)

    def _check_quality(self, quality: float) -> None:
        if not 0 <= quality <= MAX_QUALITY:
            raise UsageError(f"the quality must be from 0 to {MAX_QUALITY}, not {quality}")
        if self.bitrate is not None or self.snr is not None or self.archive_mode:
            raise UsageError("a quality goes with no bitrate, SNR, band SNR or lossless coding")
        if self.mode not in (None, "vbr") or self.criterion is not None:
            raise UsageError("a quality is for mode vbr, and goes with no other mode or criterion")

    @property
    def archive_mode(self) -> str | None:
        """The mode that `lossless` or `band_snr` asks for, if one does."""
        return "lossless" if self.lossless else None if self.band_snr is None else "band"

    def bits_per_second(self, mode: str, rate: int, channels: int) -> float | None:
        """The rate to aim at, or None when an SNR or a quality sets it."""
        if self.bitrate is not None:
            return 1000 * float(self.bitrate)
        if self.snr is not None or mode not in DEFAULT_BITS_PER_SAMPLE:
            return None
        least = _LEAST_DEFAULT_CBR if mode == "cbr" else 0
        return max(DEFAULT_BITS_PER_SAMPLE[mode] * rate, least) * channels

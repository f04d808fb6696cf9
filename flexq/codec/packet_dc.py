"""DC in live packets, which have no block to carry it.

Both ends hold a DC for each channel, which the sender takes from the audio and the receiver adds.
While it is in use, a packet now and then starts with `MARK` and the DC, and has a smaller frame.
"""

import numpy as np

from flexq.codec.transform.span import Span

MARK = b"\xff\xdc\xf9\xb1"
_REPEAT = 25  # packets, so that a receiver gets over a lost one
_DOMINANT = 2  # how many times a frame's range its middle must be from the DC, to replace it


class DcSender:
    """Follows the DC of spans of one frame. Only a DC far above the sound sets it off."""

    def __init__(self, channels: int) -> None:
        self.dc = np.zeros(channels, np.float32)
        self._due: int | None = None

    def follow(self, span: Span) -> bool:
        """Update `dc`, and say whether this span's packet must carry it."""
        samples = span.samples[:, span.real]
        lows, highs = samples.min(axis=1), samples.max(axis=1)
        middles = (lows + highs) / 2
        is_new = np.abs(middles - self.dc) > _DOMINANT * (highs - lows)
        self._due = 0 if is_new.any() else self._due and self._due - 1
        if self._due != 0:
            return False
        self.dc, self._due = np.where(is_new, middles, self.dc), _REPEAT
        return True

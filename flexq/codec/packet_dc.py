"""DC in live packets, which have no block to carry it.

Both ends hold a DC for each channel, which the sender takes from the audio and the receiver adds.
While it is in use, a packet now and then starts with `MARK` and the DC, and has a smaller frame.
"""

import numpy as np

from flexq.codec.transform.span import Span
from flexq.jit import kernel

MARK = b"\xff\xdc\xf9\xb1"
_REPEAT = 25  # packets, so that a receiver gets over a lost one
_DOMINANT = 2  # how many times a frame's range its middle must be from the DC, to replace it


class DcSender:
    """Follows the DC of spans of one frame. Only a DC far above the sound sets it off."""

    def __init__(self, channels: int) -> None:
        self.dc = np.zeros(channels, np.float32)
        self._due: int | None = None

    @property
    def is_in_use(self) -> bool:
        """Whether there has been a DC."""
        return self._due is not None

    def follow(self, span: Span) -> bool:
        """Update `dc`, and say whether this span's packet must carry it."""
        start, stop, _ = span.real.indices(span.samples.shape[1])
        is_new = _replace(self.dc, span.samples, start, stop)
        self._due = 0 if is_new else self._due and self._due - 1
        if self._due != 0:
            return False
        self._due = _REPEAT
        return True


@kernel
def _replace(dc: np.ndarray, samples: np.ndarray, start: int, stop: int) -> bool:
    """Move each channel's DC to the middle of its range, if that is far. Says whether any moved."""
    is_new = False
    for channel in range(len(dc)):
        low = high = samples[channel, start]
        for at in range(start, stop):
            low, high = min(low, samples[channel, at]), max(high, samples[channel, at])
            if abs((low + high) / 2 - dc[channel]) <= _DOMINANT * (high - low):
                break  # a wider range is nearer still
        else:
            dc[channel], is_new = (low + high) / 2, True
    return is_new

"""Plays audio on the system's default device, while it is still being decoded."""

import time
from collections import deque
from collections.abc import Generator, Iterable
from itertools import chain

import numpy as np

from flexq.errors import FileError, FlexqError
from flexq.files.audio import pcm

_RATE = 48000  # every device takes it, and resampling here is cleaner than the library's
_PERIOD_SECONDS, _PERIODS = 0.05, 3
_PIECES_AHEAD = 4
_PATIENCE_SECONDS = 30


def play(blocks: Iterable[np.ndarray], rate: int, channels: int) -> None:
    """Play blocks (n, channels), and return when they have been heard."""
    try:
        import miniaudio
    except ImportError as error:
        raise FlexqError("playing needs the play extra: pip install 'flexq[play]'") from error

    floats = (np.nan_to_num(block).clip(-1, 1).astype(np.float32) for block in blocks)
    pieces = filter(len, pcm.resampled(floats, rate, _RATE, channels))
    if (first := next(pieces, None)) is None:
        return
    waiting = deque([first])

    def wait_until(count: int) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while len(waiting) > count:
            if not device.running or time.monotonic() > deadline:
                raise FileError("the audio device has stopped")
            time.sleep(_PERIOD_SECONDS / 2)

    # Without a list, the library would play to nowhere on a machine that has no device.
    backends = [entry for entry in miniaudio.Backend if entry.name not in ("NULL", "CUSTOM")]
    silence = np.zeros((round(_PERIODS * _PERIOD_SECONDS * _RATE), channels), np.float32)
    try:
        with miniaudio.PlaybackDevice(
            miniaudio.SampleFormat.FLOAT32,
            channels,
            _RATE,
            round(1000 * _PERIOD_SECONDS),
            callback_periods=_PERIODS,
            backends=backends,
            app_name="flexq",
        ) as device:
            feed = _feed(waiting)
            next(feed)
            device.start(feed)
            for piece in chain(pieces, [silence]):  # which pushes the end through the device
                waiting.append(piece)
                wait_until(_PIECES_AHEAD)
            wait_until(0)
    except miniaudio.MiniaudioError as error:
        raise FileError(f"no audio device can be opened: {error.args[0]}") from error


def _feed(waiting: deque[np.ndarray]) -> Generator[bytes, int]:
    """The device's thread sends a count of frames, and gets as many of them as are there."""
    wanted = yield b""
    while True:
        parts = []
        while wanted and waiting:
            parts.append(waiting[0][:wanted])
            wanted -= len(parts[-1])
            waiting[0] = waiting[0][len(parts[-1]) :]
            if not len(waiting[0]):
                waiting.popleft()
        wanted = yield b"".join(part.tobytes() for part in parts)

"""A range of a recording, from seconds to samples."""

import numbers

from flexq.bitstream.records import MAX_LENGTH
from flexq.errors import UsageError


def check_seconds(start: float | None, duration: float | None) -> None:
    """Refuse what is not a time."""
    for option, value in (("start", start), ("duration", duration)):
        if value is not None and not (isinstance(value, numbers.Real) and value >= 0):
            raise UsageError(f"{option} must be 0 seconds or more, not {value!r}")


def sample_range(
    start: float | None, duration: float | None, rate: int, length: int
) -> tuple[int, int]:
    """The first sample and the count. A range stops at the end, and may not start after it."""
    begin = round(min(float(start or 0) * rate, MAX_LENGTH))
    if begin > length:
        raise UsageError(f"the start is past the end, which is at {length / rate:.3f} s")
    wanted = length if duration is None else round(min(float(duration) * rate, length))
    return begin, min(wanted, length - begin)

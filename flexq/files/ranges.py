"""A range of a recording, from seconds to samples."""

import numbers

from flexq.bitstream.records import MAX_LENGTH
from flexq.errors import UsageError


def check_seconds(start: float | None, duration: float | None) -> None:
    """Refuse what is not a time."""
    for option, value in (("start", start), ("duration", duration)):
        if value is not None and not (isinstance(value, numbers.Real) and value >= 0):
            raise UsageError(f"{option} must be 0 seconds or more, not {value!r}")


def duration_of(start: float | None, duration: float | None, end: float | None) -> float | None:
    """The duration of a range that is given by that or by its end."""
    if end is None:
        return duration
    if duration is not None:
        raise UsageError("give a duration or an end, not both")
    check_seconds(start, None)
    if not (isinstance(end, numbers.Real) and end >= (start or 0)):
        raise UsageError(f"the end must be a time that is not before the start, not {end!r}")
    return end - (start or 0)


def sample_range(
    start: float | None, duration: float | None, rate: int, length: int
) -> tuple[int, int]:
    """The first sample and the count. A range stops at the end, and may not start after it."""
    begin = round(min(float(start or 0) * rate, MAX_LENGTH))
    if begin > length:
        raise UsageError(f"the start is past the end, which is at {length / rate:.3f} s")
    wanted = length if duration is None else round(min(float(duration) * rate, length))
    return begin, min(wanted, length - begin)

"""How much audio a stream may ask for, given its size.

A block of digital silence takes a few bytes, so a forged stream of kilobytes could claim terabytes.
"""

import numbers

from flexq.errors import LimitError, UsageError

FREE_SAMPLES = 1 << 27
"""What a stream of any size may decode to, over all channels: 512 MiB of float32."""

HELD_PER_BYTE = 1 << 10
"""And for each of its bytes, where the samples are returned as one array."""

PASSED_PER_BYTE = 1 << 18
"""Or where they only pass through, to a file or a check. No encoder packs more into a byte."""


def check_max_samples(max_samples: float | None) -> float | None:
    """`max_samples`, if it is a limit or None."""
    if max_samples is not None and not (isinstance(max_samples, numbers.Real) and max_samples >= 0):
        raise UsageError(f"max_samples must be a number from 0 up, not {max_samples!r}")
    return max_samples


def require_within(samples: int, size: int, per_byte: int, max_samples: float | None) -> None:
    """Refuse to decode `size` bytes to so many samples. `max_samples` replaces the usual limit."""
    limit = FREE_SAMPLES + per_byte * size if max_samples is None else max_samples
    if samples > limit:
        raise LimitError(
            f"{size:,} bytes would decode to {samples:,} samples, over the limit of {limit:,.0f}; "
            "if you trust the stream, raise max_samples (--max-samples)"
        )

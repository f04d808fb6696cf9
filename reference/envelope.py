"""The level of each band of each frame: "The envelope" in docs/format-networks.md."""

from reference.index import read_index
from reference.networks import Part
from reference.notation import Grid, at, clip, log
from reference.pitch import envelope_inputs
from reference.range_decoder import RangeDecoder


def read_envelope(
    decoder: RangeDecoder, part: Part, frames: int, resolution: int, periods: list[int]
) -> Grid:
    """The indices e[f][b]."""
    bands = len(part.bands)
    envelope = []
    last, older, usual, lowest = ([0] * bands for _ in range(4))
    for f in range(frames):
        now, drift = [0] * bands, 0
        for b, (low, high) in enumerate(part.bands):
            previous = at(now, b - 1)
            guess = last[b] if f > 0 else previous
            below = [(j >= 0) * (at(now, j) - guess) for j in range(b - 16, b)]
            changes = [(f > 0) * (at(now, j) - at(last, j)) for j in range(b - 16, b)]
            neighbours = [
                1,
                drift >> 2,
                (b > 0) * (previous - guess),
                (f > 0 and b + 1 < bands) * (at(last, b + 1) - guess),
                (f > 0 and b > 0) * (at(last, b - 1) - guess),
                (f > 1) * (older[b] - guess),
                (f > 0) * ((usual[b] >> 3) - guess),
                (f > 0) * ((at(usual, b - 1) >> 3) - previous),
                (f > 0) * ((lowest[b] >> 3) - guess),
                (f > 0) * ((at(lowest, b - 1) >> 3) - previous),
                -min(guess, 4),
                *(changes if f > 0 else below)[11:],
            ]
            around = [
                (f > 0 and 0 <= j < bands) * (at(last, j) - guess) for j in range(b - 7, b + 9)
            ]
            inputs = [
                *(32 * x for x in below + changes + around + neighbours),
                *(128 * (b > j) for j in range(16)),
                (guess * resolution) >> 2,
                32 * min(guess, 4),
                4 * resolution,
                log(1 + low) - 384,
                log(high - low),
                128 * (f == 0),
                128 * (f == 1),
                128 * (b == bands - 1),
                8 * min(f, 16),
                *(32 * (f > 1) * (at(older, j) - guess) for j in range(b - 3, b + 4)),
                *(envelope_inputs(periods, f, part.bands, b) if periods else []),
            ]
            scaled = [clip(4 * x, -2047, 2047) for x in neighbours]
            now[b] = clip(
                guess + read_index(decoder, part, part.envelope(inputs), scaled, 0), 0, 511
            )
            if f > 0:
                drift += now[b] - guess - (drift >> 2)
        for b in range(bands):
            x = 8 * now[b]
            usual[b] = usual[b] + ((x - usual[b]) >> 2) if f > 0 else x
            lowest[b] = min(lowest[b] + 1, (lowest[b] + x + 1) >> 1) if f > 0 else x
        envelope.append(now)
        older, last = last, now
    return envelope

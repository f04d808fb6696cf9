"""A block's DC offset, sent once. The sine window puts all of it in the first bin of each row."""

from typing import NamedTuple

import numpy as np

from flexq.bitstream import range_coder as rc
from flexq.jit import in_place


class Offset(NamedTuple):
    """The value that the first bin of an unsplit frame owes to DC, as the bits of a float16."""

    code: int

    @classmethod
    def find(cls, spectra: np.ndarray, splits: np.ndarray) -> Offset:
        """The offset of a block, or none if it is small or would fill digital silence."""
        return cls(int(np.float16(_steady_mean(spectra, splits)).view(np.uint16)))

    def write(self, encoder: np.ndarray) -> None:
        """Append to a range encoder."""
        rc.put_bits(encoder, int(self.code != 0), 1)
        rc.put_bits(encoder, self.code, 16 if self.code else 0)

    @classmethod
    def read(cls, decoder: np.ndarray) -> Offset:
        """The inverse of `write`."""
        return cls(rc.get_bits(decoder, 16) if rc.get_bits(decoder, 1) else 0)

    def added_to(self, spectra: np.ndarray, splits: np.ndarray, sign: int = 1) -> np.ndarray:
        """`spectra` (frames, k) with the offset added, or with `sign` -1 taken away."""
        if not self.code:
            return spectra
        value = np.nan_to_num(np.uint16(self.code).view(np.float16), posinf=0, neginf=0)
        result = spectra.copy()
        for split in range(splits.max() + 1):
            result[splits == split, :: spectra.shape[1] >> split] += (
                sign * float(value) * 2 ** (-split / 2)
            )
        return result


NO_OFFSET = Offset(0)


@in_place
def _steady_mean(spectra: np.ndarray, splits: np.ndarray) -> float:
    total = energy = 0.0
    for frame in range(len(splits)):
        value = spectra[frame, 0] * 2 ** (splits[frame] / 2)
        if value == 0:
            return 0.0
        total += value
        energy += value * value
    is_steady = len(splits) > 2 and total * total > 0.5 * len(splits) * energy
    return min(max(total / len(splits), -6e4), 6e4) if is_steady else 0.0

"""One part of a model, laid out for one sample rate: frame length, bands, tables and networks."""

from functools import cached_property

import numpy as np

from flexq.codec.learned import context, envelope, restoration, shaping, trellis
from flexq.codec.learned.distribution import read_tables
from flexq.codec.learned.network import read_network
from flexq.codec.model import Model
from flexq.errors import ModelError

EAR, WAVEFORM, PACKET = PARTS = ("ear", "waveform", "packet")
"""The parts of a model: for `vbr` by bitrate or quality, for `vbr` by SNR, and for `cbr`."""

MAX_SPLIT = 3
FRAME_GRAIN = 2 << MAX_SPLIT
MAX_FRAME = 1 << 15
MAX_BANDS = 256
FRAMES_PER_SECOND = (10, 250)
ULTRASOUND_HZ = 20_000
NO_EXAMPLES = np.empty((0, 0), np.int16)
"""What kernels take in place of an array for training examples."""


def frame_length(nominal: int) -> int:
    """The longest frame up to `nominal` samples that is 16 times a product of 2s, 3s and 5s."""
    count = max(min(nominal, MAX_FRAME) // FRAME_GRAIN, 1)
    while 30**11 % count:
        count -= 1
    return count * FRAME_GRAIN


class Toolset:
    """What the learned coders need from `model`'s part `part`, for audio at `rate` Hz.

    Frames keep about the model's duration, so a bin is about as many hertz wide at every rate and
    one set of networks serves them all.
    """

    def __init__(self, model: Model, part: str, rate: int) -> None:
        if not model.has(part):
            raise ModelError(f"{model.name}: has no networks for this mode; train with --networks")
        self.model, self.part = model, part
        shortest, longest = (model.rate // count for count in reversed(FRAMES_PER_SECOND))
        nominal = model.integer(f"{part}.frame", shortest, longest)
        self.frame_length = frame_length(nominal * rate // model.rate)
        self.max_split = model.integer(f"{part}.max_split", 0, MAX_SPLIT)
        self.tables = read_tables(model)
        self.rates = model.array(f"{part}.rates", np.float32, (trellis.LEVELS, 16), 0, 32)
        self.context = read_network(model, f"{part}.context", context.INPUTS, self.max_split + 1)
        self.context_inputs = model.arrays[f"{part}.context.weights0"].shape[2]
        self.states = model.integer(f"{part}.states", 0, max(trellis.STATES))
        model.require(self.states in trellis.STATES, f"'{part}.states' is not a size of trellis")
        self.ultrasound_bin = 2 * ULTRASOUND_HZ * self.frame_length // rate

    @cached_property
    def edges(self) -> np.ndarray:
        """The bins at which bands start, then the frame length: int64 (bands + 1,)."""
        starts = self.model.array(f"{self.part}.bands", np.int64, (None,), 0, MAX_FRAME)
        self.model.require(
            0 < len(starts) <= MAX_BANDS
            and starts[0] == 0
            and bool(np.all(np.diff(starts) > 0) and np.all(starts % (1 << self.max_split) == 0)),
            f"'{self.part}.bands' is not a rising list of band edges",
        )
        return np.append(starts[starts < self.frame_length], self.frame_length)

    @cached_property
    def shaping(self) -> shaping.Shaping:
        """How steps follow the envelope."""
        return shaping.read_shaping(self.model, self.part, len(self.edges) - 1)

    @cached_property
    def envelope(self) -> np.ndarray:
        """The network that predicts band levels."""
        return read_network(self.model, f"{self.part}.envelope", [envelope.INPUTS])[0]

    @cached_property
    def restoration(self) -> np.ndarray:
        """The network that restores decoded spectra."""
        return read_network(self.model, f"{self.part}.restoration", [restoration.INPUTS])[0]

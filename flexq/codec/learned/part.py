"""One part of a model, laid out for one sample rate: frame length, bands and stages."""

from functools import cached_property

import numpy as np

from flexq.codec import trellis
from flexq.codec.learned import envelope, pitch, pitch_search, restoration, shaping
from flexq.codec.learned.context import Context, counts, grouped, single
from flexq.codec.learned.distribution import MAX_GATE, read_tables
from flexq.codec.learned.network import MAX_ACTIVATION, read_network
from flexq.codec.learned.pitch_search import PitchSearch
from flexq.codec.learned.texture.stage import Texture, read_texture
from flexq.codec.model.file import Model
from flexq.errors import ModelError
from flexq.vectors.lanes import WIDTH, aligned

EAR, WAVEFORM, PACKET = PARTS = ("ear", "waveform", "packet")
"""The parts of a model: for `vbr` by bitrate or quality, for `vbr` by SNR, and for `cbr`."""

MAX_SPLIT = 3
FRAME_GRAIN = 2 << MAX_SPLIT
MAX_FRAME = 1 << 15
MAX_BANDS = 256
FRAMES_PER_SECOND = (10, 250)
ULTRASOUND_HZ = 20_000
_LEAST_ERROR_BITS = {EAR: 0.0, PACKET: 4.0}  # in a packet, no other frames mend the envelope


def frame_length(nominal: int) -> int:
    """The longest frame up to `nominal` samples that is 16 times a product of 2s, 3s and 5s."""
    count = max(min(nominal, MAX_FRAME) // FRAME_GRAIN, 1)
    while 30**11 % count:
        count -= 1
    return count * FRAME_GRAIN


class Part:
    """What the learned schemes need from `model`'s part `name`, for audio at `rate` Hz.

    Frames keep about the model's duration, so a bin is about as many hertz wide at every rate and
    one set of networks serves them all.
    """

    def __init__(self, model: Model, name: str, rate: int) -> None:
        if not model.has(name):
            raise ModelError(f"{model.name}: has no networks for this mode; train with --networks")
        self.model, self.name = model, name
        self.stages = model.stages(name)
        shortest, longest = (model.rate // count for count in reversed(FRAMES_PER_SECOND))
        nominal = model.integer(f"{name}.frame", shortest, longest)
        self.frame_length = frame_length(nominal * rate // model.rate)
        self.max_split = model.integer(f"{name}.max_split", 0, MAX_SPLIT)
        self.tables = read_tables(model)
        self.rates = model.array(f"{name}.rates", np.float32, (trellis.LEVELS, 16), 0, 32)
        states = model.integer(f"{name}.states", 0, max(trellis.STATES))
        model.require(states in trellis.STATES, f"'{name}.states' is not a size of trellis")
        readers = {"single": self._read_single, "grouped": self._read_grouped}
        self.context = readers[model.forms.context](states)
        self.ultrasound_bin = 2 * ULTRASOUND_HZ * self.frame_length // rate

    def _read_single(self, states: int) -> Context:
        model, name, sets = self.model, self.name, self.max_split + 1
        networks = read_network(model, f"{name}.context", single.INPUTS, sets)
        return single.Single(self.frame_length, states, networks, self.tables)

    def _read_grouped(self, states: int) -> Context:
        model, name, sets = self.model, self.name, self.max_split + 1
        networks = read_network(
            model, f"{name}.context", [grouped.INPUTS], grouped.USUAL_SET + sets
        )
        size = (len(counts.KINDS), counts.KNOTS, counts.SHAPE)
        shapes = model.array(f"{name}.shapes", np.int16, size, -MAX_ACTIVATION, MAX_ACTIVATION)
        harmonics = np.empty((0, WIDTH), np.int16)
        if "pitch" in self.stages:
            gates = (pitch.DISTANCES, WIDTH)
            harmonics = model.array(f"{name}.harmonics", np.int16, gates, -MAX_GATE, MAX_GATE)
        table = aligned(counts.tabulate(self.tables, shapes.copy()))
        small, large = model.array(f"{name}.groups", np.int64, (2,), 0, MAX_ACTIVATION).tolist()
        return grouped.Grouped(
            self.frame_length, states, networks, table, harmonics.copy(), small, large
        )

    @cached_property
    def edges(self) -> np.ndarray:
        """The bins at which bands start, then the frame length: int64 (bands + 1,)."""
        starts = self.model.array(f"{self.name}.bands", np.int64, (None,), 0, MAX_FRAME)
        self.model.require(
            0 < len(starts) <= MAX_BANDS
            and starts[0] == 0
            and bool(np.all(np.diff(starts) > 0) and np.all(starts % (1 << self.max_split) == 0)),
            f"'{self.name}.bands' is not a rising list of band edges",
        )
        return np.append(starts[starts < self.frame_length], self.frame_length)

    @cached_property
    def shaping(self) -> shaping.Shaping:
        """How steps follow the envelope."""
        return shaping.read_shaping(self.model, self.name, len(self.edges) - 1)

    @cached_property
    def envelope(self) -> envelope.Envelope:
        """What predicts band levels."""
        (network,) = read_network(
            self.model, f"{self.name}.envelope", [envelope.INPUTS["pitch" in self.stages]]
        )
        least = _LEAST_ERROR_BITS[self.name] if "texture" in self.stages else envelope.ERROR_BITS
        return envelope.Envelope(self.edges, network, self.tables, least)

    @cached_property
    def pitch(self) -> pitch.Pitch:
        """The periods that frames can have, and their probabilities."""
        return pitch.read_pitch(self.model, self.name)

    @cached_property
    def pitch_search(self) -> PitchSearch:
        """What finds those periods."""
        return pitch_search.prepare(self.pitch, self.edges, self.texture.layout.low_width)

    @cached_property
    def texture(self) -> Texture:
        """What synthesizes the fine structure, in a part of the second generation."""
        return read_texture(self.model, self.name, self.edges, self.tables, self.name != PACKET)

    @cached_property
    def restoration(self) -> restoration.Restoration:
        """What restores decoded spectra, above any bands of texture."""
        lowest = int(self.texture.layout.bands[-1]) if "texture" in self.stages else 0
        return restoration.read_restoration(
            self.model, self.name, self.edges, self.max_split, lowest
        )

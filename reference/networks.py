"""A model's parts and their networks: "Arrays" in docs/format-networks.md."""

from itertools import pairwise

import numpy as np

from reference.model_file import Arrays
from reference.notation import Grid

SHAPING = [
    *["own", "masking", "gain", "onset", "decay", "split", "upward", "downward"],
    *["threshold", "resolution", "resolution_slope", "floor"],
]


class Layers:
    def __init__(self, arrays: Arrays, name: str) -> None:
        self.layers = [
            (arrays[f"{name}.weights{j}"].astype(int), arrays[f"{name}.biases{j}"].astype(int))
            for j in range(int(arrays[f"{name}.layers"]))
        ]


class Network(Layers):
    def __call__(self, inputs: list[int], chosen_set: int = 0) -> list[int]:
        """A list of 32 outputs for a list of inputs, whose last sixteen it may ignore."""
        inputs = inputs[: self.layers[0][0].shape[2]]
        x = np.minimum(np.maximum(inputs, -2047), 2047)
        for j, (weights, biases) in enumerate(self.layers):
            x = (weights[chosen_set] @ x + 1024 * biases[chosen_set] + 512) >> 10
            x = np.minimum(np.maximum(x, -2047 if j == len(self.layers) - 1 else 0), 2047)
        return x.tolist()


class Convolution(Layers):
    def __call__(self, inputs: Grid) -> Grid:
        """Each frame's outputs, for each frame's inputs."""

        def through(x: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
            _, taps, seen = weights.shape
            padded = np.pad(x[:, :seen], ((taps // 2, taps // 2), (0, 0)))
            sums = sum(padded[t : t + len(x)] @ weights[:, t].T for t in range(taps))
            return (sums + 1024 * biases + 512) >> 10

        x = first = np.array(inputs)
        for layer in self.layers[:-2]:
            x = np.clip(through(x, *layer), 0, 2047)
        x, bypass = (
            np.clip(through(x, *self.layers[-2]), -2047, 2047),
            through(first, *self.layers[-1]),
        )
        x[:, : bypass.shape[1]] += bypass
        return np.clip(x, -2047, 2047).tolist()


class Part:
    """The part `ear`, `waveform` or `packet`, for a stream at `rate` Hz."""

    def __init__(self, arrays: Arrays, name: str, rate: int) -> None:
        self.k = frame_length(int(arrays[f"{name}.frame"]) * rate // int(arrays["rate"]))
        self.max_split = int(arrays[f"{name}.max_split"])
        self.states = int(arrays[f"{name}.states"])
        self.logistic, self.powers = arrays["logistic"].tolist(), arrays["powers"].tolist()
        self.context = Network(arrays, f"{name}.context")
        self.generation = int(arrays.get("generation", 1))
        if self.generation > 1:
            self.groups = arrays[f"{name}.groups"].tolist()
            self.shapes = arrays[f"{name}.shapes"].tolist()
        if name != "waveform":
            edges = [edge for edge in arrays[f"{name}.bands"].tolist() if edge < self.k]
            self.bands = list(pairwise([*edges, self.k]))
            self.tilt = arrays[f"{name}.tilt"].tolist()[: len(edges)]
            self.shaping = dict(zip(SHAPING, arrays[f"{name}.shaping"].tolist(), strict=True))
            self.envelope = Network(arrays, f"{name}.envelope")
        self.name, self.has_texture = name, b"texture" in bytes(arrays.get(f"{name}.stages", b""))
        if self.has_texture:
            self.periods = arrays[f"{name}.periods"].tolist()
            self.pitch = arrays[f"{name}.pitch"].tolist()
            self.harmonics = arrays[f"{name}.harmonics"].tolist()
            self.prior = Network(arrays, f"{name}.prior")
            self.mixer = Convolution(arrays, f"{name}.mixer")
        if name != "waveform":
            self.restoration = Network(arrays, f"{name}.restoration")

    def keep_ultrasound(self, rate: int) -> None:
        """Change the tilt as variant 2 asks."""
        start, least = 40000 * self.k // rate, min(self.tilt)
        self.tilt = [
            least if low >= start else tilt
            for (low, _), tilt in zip(self.bands, self.tilt, strict=True)
        ]


def frame_length(wanted: int) -> int:
    m = max(min(wanted, 2**15) // 16, 1)
    while 30**11 % m:  # m is at most 2^11, so it divides 30^11 unless it has a factor above 5
        m -= 1
    return 16 * m

"""Which model codes some audio, and which one decodes a stream."""

from functools import cache

from flexq.bitstream.header import ARCHIVE_MODES, Header
from flexq.codec.model.file import Model
from flexq.codec.model.table import BUILT_IN, built_in_name
from flexq.errors import ModelError

built_in = cache(Model.built_in)
"""A built-in model by its name, read once."""


def built_in_by_hash(wanted: bytes) -> Model | None:
    """The built-in model with this hash, if there is one."""
    name = built_in_name(wanted)
    return None if name is None else built_in(name)


def candidates(mode: str, rate: int) -> dict[str, Model]:
    """The current built-in models for a mode and rate, by content. There is one for "speech"."""
    suited = (row for row in BUILT_IN if mode in row.modes and rate in row.rates)
    return {row.content: built_in(row.name) for row in suited}


def second_model(header: Header) -> Model | None:
    """The built-in model that a stream's blocks may name instead of its first, if there is one."""
    if header.second_model_hash is None:
        return None
    model = built_in_by_hash(header.second_model_hash)
    if model is None:
        raise ModelError(
            f"the stream needs model {header.second_model_hash.hex()}, "
            "which is not built into this version of flexq; upgrade flexq to read it"
        )
    return model


def model_for(header: Header, model: Model | None) -> Model | None:
    """The model that a stream needs, if any: `model` if one is given, or else a built-in one."""
    if header.mode in ARCHIVE_MODES:
        return None
    needed = header.model_hash.hex()
    if model is not None and model.hash == header.second_model_hash:
        model = None
    if model is not None and model.hash != header.model_hash:
        raise ModelError(f"the stream needs model {needed}, but {model.name} is {model.hash.hex()}")
    model = model or built_in_by_hash(header.model_hash)
    if model is None:
        raise ModelError(
            f"the stream needs model {needed}, which is not built into this version of flexq; "
            "put its .fxm file beside the stream, or name it with --model"
        )
    return model

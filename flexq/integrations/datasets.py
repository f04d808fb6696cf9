"""Hugging Face datasets that hold streams in a binary column, and decode them as they are read."""

import warnings
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np

import flexq
from flexq.codec.model.file import as_model
from flexq.files.atomic import file_errors
from flexq.files.describe import stream_info
from flexq.files.reshaping import check_dtype
from flexq.files.sources import naming, stamp
from flexq.integrations.corpus import Corpus, streams_of


def from_streams(corpus: Corpus, **options: Any) -> datasets.Dataset:
    """A row for each stream: its "path", its "duration" in seconds, and its bytes as "audio".

    `options` are those of `Dataset.from_generator`, such as `cache_dir` and `num_proc`.
    """
    kinds = {"path": "string", "duration": "float64", "audio": "large_binary"}
    features = datasets.Features({name: datasets.Value(kind) for name, kind in kinds.items()})
    # The library caches by these arguments, so they must change whenever a file does.
    files = [(str(path), tuple(stamp(path) or ())) for path in streams_of(corpus)]
    try:
        return datasets.Dataset.from_generator(
            _rows, features=features, gen_kwargs={"files": files}, **options
        )
    except datasets.exceptions.DatasetGenerationError as error:
        if isinstance(error.__cause__, flexq.FlexqError):
            raise error.__cause__ from None
        raise


def decoded(dataset: Any, column: str = "audio", **options: Any) -> Any:
    """`dataset`, with each stream read as {"array", "sampling_rate"} when its row is.

    It may be a dataset, one that is streamed, or a dictionary of either. The samples are never
    stored. `options` are those of `flexq.read`.
    """
    if isinstance(dataset, datasets.DatasetDict):
        splits = {name: decoded(split, column, **options) for name, split in dataset.items()}
        return datasets.DatasetDict(splits)
    if not isinstance(dataset, datasets.Dataset):
        return dataset.map(partial(_decode_row, column, options))
    return dataset.cast_column(column, Stream.of(dataset.features[column], options))


@dataclass
class Stream:
    """The kind of a column whose streams are decoded, whatever is selected and in any format.

    The library keeps its fields as JSON, so `model` is a model's file in Base64.
    """

    dtype: str
    options: dict[str, Any]
    model: str = field(default="", repr=False)
    decode: bool = True
    _type: str = field(default="flexq.Stream", init=False, repr=False)

    @classmethod
    def of(cls, stored: Any, options: dict[str, Any]) -> Stream:
        """For a column of the kind `stored`, and the options of `flexq.read`."""
        plain = {
            name: np.asarray(value).item()
            for name, value in options.items()
            if name not in ("model", "dtype")
        }
        model = b64encode(as_model(options["model"]).data).decode() if options.get("model") else ""
        return cls(stored.dtype, plain | {"dtype": check_dtype(options.get("dtype"))}, model)

    def __call__(self) -> Any:
        return datasets.Value(self.dtype)()

    def decode_example(self, data: bytes, **_: Any) -> dict[str, Any] | None:
        """Called by the library for each row that is read."""
        return _decode(self.options | {"model": _model(self.model)}, "a row's stream", data)


with warnings.catch_warnings(action="ignore"):  # that this function is experimental
    datasets.features.features.register_feature(Stream, Stream._type)


@lru_cache(maxsize=4)
def _model(text: str) -> flexq.Model | None:
    return flexq.Model(b64decode(text)) if text else None


def _rows(files: list[tuple[str, object]]) -> Iterator[dict[str, Any]]:
    for path, _ in files:
        duration = stream_info(path).duration
        with file_errors(path):
            yield {"path": path, "duration": duration, "audio": Path(path).read_bytes()}


def _decode_row(column: str, options: dict[str, Any], row: Any) -> dict[str, Any]:
    return {column: _decode(options, row.get("path") or column, row[column])}


def _decode(options: dict[str, Any], name: str, data: bytes | None) -> dict[str, Any] | None:
    if data is None:
        return None
    with naming(name):
        samples, rate = flexq.read(data, **options)
    return {"array": samples, "sampling_rate": rate}

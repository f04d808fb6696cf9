"""Hugging Face datasets that hold streams in a binary column, and decode them as they are read."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import datasets

import flexq
from flexq.files.atomic import file_errors
from flexq.files.describe import stream_info
from flexq.files.sources import naming, stamp
from flexq.integrations.corpus import Corpus, streams_of

_TENSORS = ("numpy", "torch", "tensorflow", "jax")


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
    decode = partial(_decode_batch, column, options)
    if isinstance(dataset, datasets.DatasetDict):
        splits = {name: decoded(split, column, **options) for name, split in dataset.items()}
        return datasets.DatasetDict(splits)
    if not isinstance(dataset, datasets.Dataset):
        return dataset.map(decode, batched=True, batch_size=1)
    result = dataset.with_transform(decode)
    result.__class__ = _Decoded  # of a copy
    return result


class _Decoded(datasets.Dataset):
    """A dataset has one format, so another would take the place of decoding, and give bytes."""

    def set_format(self, type: str | None = None, *arguments: Any, **options: Any) -> None:
        if datasets.formatting.get_format_type_from_alias(type) in _TENSORS:
            raise flexq.UsageError(
                f"the format {type!r} would undo flexq's decoding. Rows already hold NumPy "
                "arrays, which a DataLoader turns into tensors"
            )
        super().set_format(type, *arguments, **options)


def _rows(files: list[tuple[str, object]]) -> Iterator[dict[str, Any]]:
    for path, _ in files:
        duration = stream_info(path).duration
        with file_errors(path):
            yield {"path": path, "duration": duration, "audio": Path(path).read_bytes()}


def _decode_batch(column: str, options: dict[str, Any], batch: Any) -> dict[str, list[Any]]:
    columns = dict(batch)
    if column in columns:  # or other columns were asked for
        names = columns.get("path") or [column] * len(columns[column])
        columns[column] = list(map(partial(_decode, options), names, columns[column], strict=False))
    return columns


def _decode(options: dict[str, Any], name: str, data: bytes | None) -> dict[str, Any] | None:
    if data is None:
        return None
    with naming(name):
        samples, rate = flexq.read(data, **options)
    return {"array": samples, "sampling_rate": rate}

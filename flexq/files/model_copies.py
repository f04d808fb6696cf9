"""Keeps a user's model beside the streams that need it, and finds it there again by its hash."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from flexq.bitstream.header import ARCHIVE_MODES, Header
from flexq.codec.model.choice import built_in_by_hash, model_for
from flexq.codec.model.file import Model, ModelLike, as_model
from flexq.errors import FileError, ModelError
from flexq.files.atomic import atomic_write, file_errors
from flexq.files.endings import model_copy_name
from flexq.files.sources import stamp


def load(model: ModelLike) -> Model:
    """`as_model`, which reads a file once for as long as it stays unchanged."""
    if not isinstance(model, str | os.PathLike):
        return as_model(model)
    return _load(Path(model), stamp(Path(model)))


def leave_copy(model: Model, folder: Path) -> None:
    """Make sure that `folder` has a copy of a model that is not built in."""
    if built_in_by_hash(model.hash) is not None:
        return
    copy = folder / model_copy_name(model.hash)
    with file_errors(copy):
        if not copy.exists():
            with atomic_write(copy, accept_same=True) as file:
                file.write(model.data)
        elif copy.read_bytes() != model.data:
            raise FileError(f"{copy}: this copy of the model is damaged; move it away")


def find(header: Header, model: ModelLike | None, stream: Path | None) -> Model | None:
    """The model for a stream: the one given, a built-in one, or one in the stream's folder."""
    if header.mode in ARCHIVE_MODES:
        return None
    if model is not None:
        return model_for(header, load(model))
    if stream is not None and built_in_by_hash(header.model_hash) is None:
        for folder in (stream.parent, stream.resolve().parent):
            for pattern in (model_copy_name(header.model_hash), "*.[fF][xX][mM]"):
                for path in filter(Path.is_file, folder.glob(pattern)):
                    with suppress(ModelError):
                        return model_for(header, load(path))
        for folder in (stream.parent, stream.resolve().parent):
            if (copy := folder / model_copy_name(header.model_hash)).is_file():
                with file_errors(copy), copy.open("rb"):
                    raise ModelError(
                        f"{copy}, the copy of its model, is damaged; replace it by one from "
                        "another folder or a backup, or name the model with --model"
                    )
    return model_for(header, None)


@lru_cache(maxsize=4)
def _load(path: Path, stamp: object) -> Model:
    return as_model(path)

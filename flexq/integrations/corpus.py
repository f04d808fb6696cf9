"""The streams of a corpus."""

import os
from collections.abc import Iterable
from pathlib import Path

from flexq.errors import FileError
from flexq.files.endings import is_stream
from flexq.files.jobs.folders import find

Corpus = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
"""A folder tree, one stream, or the paths of streams."""


def streams_of(corpus: Corpus) -> list[Path]:
    """A folder's streams in sorted order, or the paths as they are given."""
    if not isinstance(corpus, str | os.PathLike):
        return list(map(Path, corpus))
    if Path(corpus).is_file():
        return [Path(corpus)]
    errors: list[str] = []
    paths = list(find(Path(corpus), is_stream, errors))
    if errors or not paths:
        raise FileError(errors[0] if errors else f"{corpus}: no streams in this folder")
    return paths

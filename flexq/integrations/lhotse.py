"""A lhotse audio backend, through which existing manifests and recipes read and write streams."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from lhotse.audio import backend
from lhotse.utils import compute_num_samples

import flexq
from flexq.bitstream.records import MAGIC
from flexq.errors import FileError
from flexq.files import endings
from flexq.files.atomic import file_errors
from flexq.files.describe import stream_info
from flexq.files.jobs.folders import find
from flexq.files.sources import can_seek
from flexq.integrations import lhotse_hooks as hooks


class FlexqBackend(backend.AudioBackend):
    """Reads and writes streams, whatever their names, and leaves all other audio to `fallback`.

    Where a manifest names a file that is gone, it reads the stream that took that file's place.
    `options` are those of `flexq.write`, for the format "fxq". A `model` also serves for reading.
    """

    def __init__(self, fallback: backend.AudioBackend | None = None, **options: Any) -> None:
        hooks.install(_stream_of)
        self.options = options
        self._fallback = fallback or backend.get_default_audio_backend()

    def read_audio(
        self,
        path_or_fd: Any,
        offset: float = 0.0,
        duration: float | None = None,
        force_opus_sampling_rate: int | None = None,
    ) -> tuple[np.ndarray, int]:
        """Samples (channels, frames) and their rate, which is the manifest's if there is one.

        Times are rounded as lhotse does.
        """
        if (source := _stream_of(path_or_fd)) is None:
            return self._fallback.read_audio(path_or_fd, offset, duration, force_opus_sampling_rate)
        try:
            wanted = hooks.manifest_rate.get() or force_opus_sampling_rate
            with flexq.open(source, rate=wanted, model=self._model_for(source)) as file:
                rate = file.samplerate
                file.seek(compute_num_samples(max(offset, 0), rate))
                frames = -1 if duration is None else compute_num_samples(duration, rate)
                return file.read(frames, "float32", always_2d=True).T, rate
        except flexq.FlexqError as error:  # so that fault-tolerant loaders skip the cut
            raise backend.AudioLoadingError(str(error)) from error

    def info(self, path_or_fd: Any, force_opus_sampling_rate: int | None = None) -> Any:
        """What `Recording.from_file` needs."""
        if (source := _stream_of(path_or_fd)) is None:
            return self._fallback.info(path_or_fd, force_opus_sampling_rate)
        try:
            about = stream_info(source)
        except flexq.FlexqError as error:
            raise backend.AudioLoadingError(str(error)) from error
        rate = force_opus_sampling_rate or about.rate
        frames = compute_num_samples(about.duration, rate)
        sizes = about.channels, frames, rate, frames / rate
        return backend.LibsndfileCompatibleAudioInfo(*sizes)

    def save_audio(
        self,
        dest: Any,
        src: Any,
        sampling_rate: int,
        format: str | None = None,
        encoding: str | None = None,
    ) -> None:
        """Write samples (channels, frames) as a stream, if the format or else the name says so."""
        if format is None and isinstance(dest, str | os.PathLike):
            format = hooks.LOSSY if endings.ending_of(Path(dest)) == endings.STREAM else None
        if format not in hooks.FORMATS:
            self._fallback.save_audio(dest, src, sampling_rate, format=format, encoding=encoding)
            return
        options = self.options if format == hooks.LOSSY else {"lossless": True}
        flexq.write(dest, np.asarray(src).T, sampling_rate, **{"force": True, **options})

    def supports_info(self) -> bool:
        return True

    def supports_save(self) -> bool:
        return True

    def _model_for(self, source: Any) -> Any:
        """The user's model, unless the stream has a built-in one, or none."""
        model = self.options.get("model")
        return None if model is None or stream_info(source).built_in else model


def use(worker: int | None = None, **options: Any) -> None:
    """Put a `FlexqBackend` before this process's backend. It also serves as a `worker_init_fn`.

    `options` are the backend's. Without any, those of an earlier call stay.
    """
    current = backend.get_current_audio_backend()
    if not isinstance(current, FlexqBackend):
        backend.set_current_audio_backend(FlexqBackend(current, **options))
    elif options:
        current.options = options


def link_tree(coded: str | os.PathLike[str], view: str | os.PathLike[str], ending: str) -> Path:
    """Fill `view` with links to the files of `coded`, where streams end in `ending`, as ".flac".

    Recipes look for a corpus's files by their endings, and can be run on such a tree unchanged.
    """
    root, errors, rest = Path(coded).absolute(), list[str](), list[Path]()
    ending = "." + ending.removeprefix(".")
    streams = list(find(root, endings.is_stream, errors, rest))
    if errors or not streams:
        raise FileError(errors[0] if errors else f"{coded}: no streams in this folder")
    names = [endings.with_ending(path, ending) for path in streams] + rest
    for path, name in zip(streams + rest, names, strict=True):
        link = view / name.relative_to(root)
        with file_errors(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            if not (link.is_symlink() and link.readlink() == path):
                link.symlink_to(path)
    return Path(view)


def _stream_of(source: Any) -> Any:
    """The stream that a path, bytes or file object is, or that replaced a path; or else None."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if not path.exists():
            path = endings.with_ending(path, endings.STREAM)
        return path if path.is_file() and endings.is_stream(path) else None
    if isinstance(source, bytes):
        return source if source.startswith(MAGIC) else None
    if not can_seek(source):
        return None
    origin, head = source.tell(), source.read(len(MAGIC))
    source.seek(origin)
    return source if head == MAGIC else None

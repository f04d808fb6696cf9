"""One file to another, with the checks of their names: what the command and `convert` share."""

import inspect
import os
import warnings
from pathlib import Path
from typing import Any

from flexq.bitstream.header import LAWS
from flexq.codec.settings import Settings
from flexq.errors import UsageError
from flexq.files import endings, tagging
from flexq.files.convert import decode_file, encode_file
from flexq.files.jobs.folders import refuse_replacing
from flexq.files.ranges import duration_of
from flexq.files.report import Report
from flexq.files.sources import Source, name_of, path_of
from flexq.files.stream_in import DecodedStream

_EITHER_WAY = {"rate", "mono", "channel", "model", "jobs", "salvage", "max_samples"}
_DECODING = {"format", "law", "end", *_EITHER_WAY}
_DECODING |= inspect.signature(DecodedStream).parameters.keys() - {"source"}


def convert(source: Source, target: Source, *, force: bool = False, **options: Any) -> Report:
    """Code an audio file or a stream as a stream, or decode a stream, as the command does.

    `source` and `target` are paths or binary files. It decodes if the target is named as audio is,
    or if there is a `format`. With neither, a stream is decoded and anything else is coded.
    What the target lacks without your asking is also issued as a warning.

    Args:
        force: Replace an existing target. The source is never replaced.
        options: Those of `flexq encode` or `flexq decode`, such as `bitrate`, `rate`, `mono`,
            `channel` (from 1), `salvage`, `start` and `law`. `tags` is a dictionary.
    """
    format = options.pop("format", None)
    options |= {"format": format} if format else {}
    action = _action(source, target, options)
    if isinstance(target, str | os.PathLike):
        check_name(action, Path(target), format)
    model = options.get("model")
    inputs = path_of(source), Path(model) if isinstance(model, str | os.PathLike) else None
    refuse_replacing(filter(None, inputs), filter(None, [path_of(target)]))
    if action == "encode":
        tags = tagging.checked(options.pop("tags", {}))
        Settings(**{name: options[name] for name in options.keys() - _EITHER_WAY})
        report = encode_file(source, target, {**options, "tags": tags}, force=force)
    else:
        if unknown := options.keys() - _DECODING:
            known = ", ".join(sorted(_DECODING))
            raise UsageError(f"decoding has no option {min(unknown)!r}, only: {known}")
        if options.get("law") not in (None, *LAWS, "source"):
            raise UsageError(f"law is {', '.join(LAWS)} or source, not {options['law']!r}")
        times = (options.pop(name, None) for name in ("duration", "end"))
        options["duration"] = duration_of(options.get("start"), *times)
        report = decode_file(source, target, options, force=force)
    for alarm in report.alarms():
        warnings.warn(f"{name_of(source)}: {alarm}", stacklevel=2)
    return report


def check_name(action: str, target: Path, format: str | None) -> None:
    """Refuse a target whose ending promises something else than "encode" or "decode" writes."""
    named = endings.FORMAT_OF.get(target.suffix.lower())
    if format not in (None, *endings.OUTPUT_FORMATS):
        raise UsageError(f"the formats are {', '.join(endings.OUTPUT_FORMATS)}, not {format!r}")
    if endings.is_audio(target) and (action != "decode" or named is None):
        audio = "WAV, FLAC, Opus, MP3 or M4A"
        kinds = audio if action == "decode" else "a stream, which ends in .fxq"
        raise UsageError(f"{target}: {action} writes {kinds}")
    if action == "decode" and endings.ending_of(target) == endings.STREAM:
        raise UsageError(f"{target}: decode writes audio; `flexq cut` makes a stream of a part")
    if named and format and named != format:
        raise UsageError(f"{target}: its ending does not go with --format {format}")


def _action(source: Source, target: Source, options: dict[str, Any]) -> str:
    name, path = Path(name_of(target)), path_of(source)
    if "format" in options or endings.is_audio(name):
        return "decode"
    if endings.ending_of(name) == endings.STREAM or options.keys() - _DECODING:
        return "encode"
    return "decode" if path and path.is_file() and endings.is_stream(path) else "encode"

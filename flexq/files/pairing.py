"""Which coded file belongs to which original, going by their names."""

import os
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from flexq.errors import FileError, UsageError
from flexq.files import endings
from flexq.files.jobs.folders import find, not_in, not_made_by_encode


@dataclass
class Pairing:
    """`pairs` has every recording or stream among the originals, with its coded file or None.

    `unpaired` are the coded files without an original, and `rest` the originals' other files.
    `errors` name the folders that cannot be read.
    """

    pairs: list[tuple[Path, Path | None]] = field(default_factory=list)
    unpaired: list[Path] = field(default_factory=list)
    rest: list[Path] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def pair(originals: Path, coded: Path, is_coded: Callable[[Path], bool]) -> Pairing:
    """Two files, or two trees in which names differ only by their endings. Streams come first.

    One tree may hold the other, or both.
    """
    for path in originals, coded:
        if not path.exists():
            raise FileError(f"{path}: No such file or directory")
    if originals.is_dir() != coded.is_dir():
        raise UsageError(f"{originals} and {coded} must be two files or two folders")
    if not coded.is_dir():
        return Pairing([(originals, coded)])
    result, others = Pairing(), list[Path]()
    recordings = list(find(originals, endings.has_sound, result.errors, others))
    recordings = not_made_by_encode(coded, originals, recordings)
    if not recordings:
        raise FileError(f"{originals}: no recordings in this folder")
    real = cache(os.path.realpath)

    def place(path: Path) -> tuple[str, str]:
        folder, name = os.path.split(path)
        return real(folder), name

    taken = set(map(place, recordings))
    found = [path for path in find(coded, is_coded, result.errors) if place(path) not in taken]
    ranked = sorted(found, key=lambda path: endings.ending_of(path) == endings.STREAM)
    by_name = {_name(path, coded): path for path in ranked}
    names = [_name(path, originals) for path in recordings]
    spare = {name: by_name[name] for name in by_name.keys() - set(names)}
    for path, name in zip(recordings, names, strict=True):
        # Streams of earlier releases are named "Mr.fxq" for "Mr.Smith", and "._a.wav.fxq".
        others_names = (_normal(each, originals) for each in (path.with_suffix(""), path))
        partner = by_name.get(name) or next(filter(None, map(spare.get, others_names)), None)
        result.pairs.append((path, partner))
    paired = {partner for _, partner in result.pairs}
    result.unpaired = [path for path in found if path not in paired]
    result.rest = [p for p in not_in(coded, originals, others) if not endings.is_model_copy(p)]
    return result


def _name(path: Path, root: Path) -> str:
    return _normal(endings.with_ending(path, ".x"), root).removesuffix(".x")


def _normal(path: Path, root: Path) -> str:
    """Its name under `root`. Some disks store an accent apart from its letter."""
    return unicodedata.normalize("NFC", "/".join(path.parts[len(root.parts) :]))

"""Which coded file belongs to which original, going by their names."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from flexq.errors import FileError, UsageError
from flexq.files import endings
from flexq.files.jobs.folders import find, not_in


@dataclass
class Pairing:
    """`pairs` has every recording, with its coded file or None.

    `unpaired` are the coded files without an original, and `rest` has each of the originals' other
    files with the place for its copy. `errors` name the folders that cannot be read.
    """

    pairs: list[tuple[Path, Path | None]] = field(default_factory=list)
    unpaired: list[Path] = field(default_factory=list)
    rest: list[tuple[Path, Path]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def pair(originals: Path, coded: Path, is_coded: Callable[[Path], bool]) -> Pairing:
    """Two files, or two trees in which names differ only by their endings. Streams come first."""
    for path in originals, coded:
        if not path.exists():
            raise FileError(f"{path}: No such file or directory")
    if originals.is_dir() != coded.is_dir():
        raise UsageError(f"{originals} and {coded} must be two files or two folders")
    if not coded.is_dir():
        return Pairing([(originals, coded)])
    result, others = Pairing(), list[Path]()
    recordings = list(find(originals, endings.is_recording, result.errors, others))
    if not recordings:
        raise FileError(f"{originals}: no recordings in this folder")
    taken = {path.absolute() for path in recordings}  # one tree may hold both
    found = [path for path in find(coded, is_coded, result.errors) if path.absolute() not in taken]
    ranked = sorted(found, key=lambda path: endings.ending_of(path) == endings.STREAM)
    by_name = {_name(path, coded): path for path in ranked}
    result.pairs = [(path, by_name.get(_name(path, originals))) for path in recordings]
    paired = {partner for _, partner in result.pairs}
    result.unpaired = [path for path in found if path not in paired]
    own = {path.absolute() for path in found}
    result.rest = [
        (path, coded / path.relative_to(originals))
        for path in not_in(coded, originals, others)
        if path.absolute() not in own and not endings.is_model_copy(path)
    ]
    return result


def _name(path: Path, root: Path) -> str:
    """Some disks store an accent apart from its letter."""
    return unicodedata.normalize("NFC", str(endings.with_ending(path.relative_to(root), ".x")))

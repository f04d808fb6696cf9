"""Damaged copies of a stream to one that is intact."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, NamedTuple

from flexq.bitstream.marks import Mark, merged
from flexq.bitstream.records import Identity
from flexq.bitstream.repair import Repair, surveyed
from flexq.bitstream.salvage import Assessment
from flexq.bitstream.stored import StoredStream
from flexq.codec import edges
from flexq.codec.decoder import Driver
from flexq.codec.model.file import ModelLike
from flexq.errors import ModelError, StreamError
from flexq.files import model_copies
from flexq.files.convert import status_of, write_stream
from flexq.files.sources import Source, name_of, naming, path_of, seekable


class Outcome(NamedTuple):
    """What a repair did, and what it could not bring back."""

    done: list[str]
    losses: list[str]


def repair_file(
    source: Source,
    copies: Sequence[Source],
    target: Source,
    model: ModelLike | None = None,
    force: bool = False,
) -> Outcome:
    """Write the stream of which `source` and `copies` are copies."""
    name = name_of(source)
    with ExitStack() as stack:
        files: dict[str, BinaryIO] = {}
        for each in source, *copies:
            with naming(name_of(each)):
                files[name_of(each)] = stack.enter_context(seekable(each))
        surveys = _surveys(files)
        with naming(name):
            repair = Repair(surveys)
            header, found = repair.header, None
            try:
                found = model_copies.find(header, model, path_of(source))
            except ModelError:
                if repair.lost or model:  # copying blocks needs no model, but coding silence does
                    raise
            mark = repair.mark(Driver(header, found, 1).overlap if repair.lost else 0)

        def data() -> Iterator[bytes]:
            with naming(name):
                yield from repair.stream(mark, edges.silences(header, found))

        write_stream(found, data(), target, like=status_of(source), force=force)
    done = [f"took {n:,} of its blocks from {c}" for c, n in repair.taken().items() if c != name]
    if repair.metadata_from not in (name, None) and any(vars(header.metadata).values()):
        done.append(f"took its tags from {repair.metadata_from}")
    return Outcome(done, _losses(repair, mark) + surveys[name].left_out)


def _surveys(files: dict[str, BinaryIO]) -> dict[str, Assessment]:
    """A copy that has lost both its ends is read by the identity of another."""
    assumed: Identity | None = None
    origins, surveys = {name: file.tell() for name, file in files.items()}, {}
    for file in files.values():
        with suppress(StreamError, OSError):
            assumed = assumed or StoredStream(file).identity
    for name, file in files.items():
        with naming(name):
            file.seek(origins[name])
            survey = surveys[name] = surveyed(StoredStream(file, assumed=assumed))
            if survey.is_all_lost and survey.stream.identity is assumed:
                raise StreamError("holds nothing of that stream")
    return surveys


def _losses(repair: Repair, mark: Mark) -> list[str]:
    header, losses = repair.header, []
    size, rate = header.block_length, header.rate
    losses += [f"lost, and now silent, {Mark((at,)).text(rate)}" for at in mark.ranges]
    unknown = merged(range(number * size, (number + 1) * size) for number in repair.doubtful)
    if doubtful := Mark(unknown).within(range(header.trim, repair.length)):
        losses.append(f"perhaps another stream's audio {doubtful.text(rate)}")
    if not repair.has_end:
        seconds = (repair.length - header.trim) / rate
        losses.append(f"its end was missing; it now ends at {seconds:.2f} s")
    elif not repair.has_end_mark:
        losses.append("its end mark was lost, and with it any source hash")
    return losses + (["any tags that it had are lost"] if repair.metadata_from is None else [])

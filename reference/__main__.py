"""python -m reference IN.fxq OUT.wav [--models FOLDER]"""

import argparse
import os
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from reference import wav
from reference.container import Header, read_stream
from reference.decoder import each_block, find_models

BUILT_IN = Path(__file__).resolve().parent.parent / "flexq" / "models"
# What a forged payload or model may cause. Checksums catch damage before it gets that far.
SENSELESS = (LookupError, ArithmeticError, TypeError, AttributeError, struct.error, zlib.error)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m reference", description="Decode a stream to WAV.")
    parser.add_argument("stream", metavar="IN.fxq", type=Path)
    parser.add_argument("output", metavar="OUT.wav", type=Path, help="it must not exist yet")
    parser.add_argument(
        "--models",
        metavar="FOLDER",
        type=Path,
        action="append",
        default=[],
        help="where .fxm files are, besides the stream's folder and the repository's flexq/models",
    )
    given = parser.parse_args(arguments)
    try:
        convert(given.stream, given.output, given.models)
    except OSError as error:
        say(error.filename or given.output, error.strerror or error)
    except ValueError as error:
        say(given.stream, error)
    except SENSELESS as error:
        say(given.stream, f"the stream or its model is not valid ({error!r})")
    except MemoryError:
        say(given.stream, "out of memory")
    except KeyboardInterrupt:
        say(given.stream, "interrupted")
    else:
        return 0
    return 1


def convert(stream: Path, output: Path, folders: list[Path]) -> None:
    """Write `output`, and remove it again if it cannot be finished."""
    header, blocks = read_stream(stream.read_bytes())
    usual = [stream.parent, stream.resolve().parent, BUILT_IN]
    paths = [
        path
        for folder in folders + [folder for folder in usual if os.access(folder, os.R_OK)]
        for path in sorted(folder.iterdir())
        if path.suffix.lower() == ".fxm" and path.is_file()
    ]
    pieces = each_block(header, blocks, find_models(header, paths))
    skip, coding = header["trim"], wav.coding_of(header)
    head, tail = wav.head_and_tail(header, sum(length for _, length in blocks) - skip)
    file = output.open("xb")
    try:
        with file:
            file.write(head)
            for samples in pieces:
                file.write(wav.to_bytes(samples[skip:], coding, head.startswith(b"RIFX")))
                skip = max(skip - len(samples), 0)
            file.write(tail)
    except BaseException:
        output.unlink()
        raise
    for line in history(header):
        say(stream, line)


def history(header: Header) -> Iterator[str]:
    for name in "muted", "lost":
        ranges, is_rough = header[name]
        for part in ranges:
            start, end = part.start / header["rate"], part.stop / header["rate"]
            yield f"{name}{' in places' * is_rough} from {start:.2f} s to {end:.2f} s"
    if header["is_end_lost"]:
        yield "its end was missing, so it may lack audio there"


def say(path: object, message: object) -> None:
    """One line. A file's name may hold characters that a terminal would act on."""
    line = f"{path}: {message}"
    print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())

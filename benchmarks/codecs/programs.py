"""The peers that run as programs: WavPack, and FFmpeg's Vorbis and AAC.

Sizes are those of whole files.
"""

import re
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.clips import Pcm
from benchmarks.codecs import PeerError, Trip

FFMPEG = "ffmpeg -nostdin -benchmark -threads 1"
AAC_DELAY = 1024  # samples, which ADTS does not record


def wavpack(pcm: Pcm, rate: int, bits: float) -> Trip:
    """`bits` per sample, at least 2, without noise shaping: WavPack's best SNR."""
    encode = f"wavpack -q -hh -x3 -s0 -b{bits:g} original.wav -o coded.wv"
    return _round_trip(pcm, rate, encode, "wvunpack -q coded.wv -o decoded.wav")


def wavpack_lossless(pcm: Pcm, rate: int) -> Trip:
    """At its top setting."""
    encode = "wavpack -q -hhx6 original.wav -o coded.wv"
    return _round_trip(pcm, rate, encode, "wvunpack -q coded.wv -o decoded.wav")


def vorbis(pcm: Pcm, rate: int, quality: float) -> Trip:
    """libvorbis at a `quality` from -1 to 10."""
    encode = f"{FFMPEG} -i original.wav -c:a libvorbis -q:a {quality:g} coded.ogg"
    decode = f"{FFMPEG} -c:a libvorbis -i coded.ogg -c:a pcm_f32le decoded.wav"
    return _round_trip(pcm, rate, encode, decode)


def aac(pcm: Pcm, rate: int, kbps: float) -> Trip:
    """FFmpeg's own AAC-LC encoder, in ADTS, which is smaller than MP4 for short clips."""
    encode = f"{FFMPEG} -i original.wav -c:a aac -b:a {kbps:g}k coded.aac"
    decode = f"{FFMPEG} -i coded.aac -af atrim=start_sample={AAC_DELAY} -c:a pcm_f32le decoded.wav"
    return _round_trip(pcm, rate, encode, decode)


def _round_trip(pcm: Pcm, rate: int, encode: str, decode: str) -> Trip:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        soundfile.write(folder / "original.wav", pcm, rate)
        seconds = _run(encode.split(), folder), _run(decode.split(), folder)
        size = next(folder.glob("coded.*")).stat().st_size
        decoded, _ = soundfile.read(
            folder / "decoded.wav", len(pcm), dtype="float32", always_2d=True
        )
    return Trip(size, np.pad(decoded, ((0, len(pcm) - len(decoded)), (0, 0))), *seconds)


def children_seconds() -> float:
    """The CPU time of all the processes that this one has waited for."""
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))


def _run(command: list[str], folder: Path) -> float:
    """CPU seconds of a program. FFmpeg reports its own, without its long start-up."""
    start = children_seconds()
    try:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise PeerError(f"{command[0]} is missing: `apt install ffmpeg wavpack`") from error
    if result.returncode:
        raise PeerError(f"`{' '.join(command)}` failed: {result.stderr.strip()[-200:]!r}")
    if reported := re.search(r"bench: utime=([\d.]+)s stime=([\d.]+)s", result.stderr):
        return sum(map(float, reported.groups()))
    return children_seconds() - start

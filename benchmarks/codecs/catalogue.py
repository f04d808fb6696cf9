"""Every codec by name, with the settings at which it is measured by default."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import click

from benchmarks.clips import Pcm
from benchmarks.codecs import Trip, amr_wb, opus, ours, programs

LOSS = 0.05


class Codec(NamedTuple):
    round_trip: Callable[[Pcm, int, float], Trip]
    unit: str  # of the setting
    wideband: tuple[float, ...]  # default settings for a corpus up to 16 kHz
    full_band: tuple[float, ...] = ()


def _flexq(interface: Callable[..., Trip], key: str | None, **fixed: Any) -> Callable[..., Trip]:
    """A round trip whose setting is the argument `key`."""
    return lambda pcm, rate, value: interface(pcm, rate, **fixed, **({key: value} if key else {}))


_RATES = (3.2, 4.5, 6, 7, 9, 12, 16, 24, 32), (16, 24, 32, 48, 64, 96)
_LIVE = (12, 16, 24)

CODECS = {
    "original": Codec(
        lambda pcm, rate, _: Trip(pcm.nbytes, pcm / 32768, math.inf, math.inf), "", (0,), (0,)
    ),
    "flexq": Codec(_flexq(ours.functions, "bitrate", mode="vbr"), "kb/s", *_RATES),
    "flexq-fast": Codec(_flexq(ours.functions, "bitrate", effort="fast"), "kb/s", *_RATES),
    "flexq-best": Codec(_flexq(ours.functions, "bitrate", effort="best"), "kb/s", *_RATES),
    "flexq-default": Codec(_flexq(ours.functions, None), "", (0,), (0,)),
    "flexq-snr": Codec(_flexq(ours.functions, "snr", mode="vbr"), "dB", (20, 30, 40), (20, 30, 40)),
    "flexq-ce": Codec(_flexq(ours.functions, "bitrate", mode="ce"), "kb/s", (16, 32, 64), (48, 96)),
    "flexq-cr": Codec(_flexq(ours.functions, "bitrate", mode="cr"), "kb/s", (16, 32, 64), (48, 96)),
    "flexq-cbr": Codec(_flexq(ours.packets, "bitrate", mode="cbr"), "kb/s", _LIVE),
    "flexq-cbr-loss": Codec(_flexq(ours.packets, "bitrate", mode="cbr", loss=LOSS), "kb/s", _LIVE),
    "opus": Codec(opus.round_trip, "kb/s", _RATES[0][2:], _RATES[1]),
    "opus-nolace": Codec(partial(opus.round_trip, enhanced=True), "kb/s", (7, 9, 12, 16, 24)),
    "opus-cbr": Codec(partial(opus.round_trip, cbr=True), "kb/s", _LIVE),
    "opus-cbr-loss": Codec(partial(opus.round_trip, cbr=True, loss=LOSS), "kb/s", _LIVE),
    "amr-wb": Codec(amr_wb.round_trip, "kb/s", (6.6, 12.65, 23.85)),
    "wavpack": Codec(programs.wavpack, "bit/sample", (2, 2.5, 3, 4, 5), (2, 3, 4, 5)),
    "vorbis": Codec(programs.vorbis, "quality", (0, 4, 8), (2, 6, 10)),
    "aac": Codec(programs.aac, "kb/s", (32, 48, 64), (64, 128, 256)),
}


def numbers(text: str) -> tuple[float, ...]:
    """Parse "12,16,24"."""
    return tuple(float(item) for item in text.split(","))


def choice(text: str) -> tuple[str, tuple[float, ...]]:
    """Parse "opus" or "opus=12,16" into a codec's name and its settings."""
    name, _, settings = text.partition("=")
    if name not in CODECS:
        raise click.BadParameter(f"{name!r} is not one of {', '.join(CODECS)}")
    return name, numbers(settings) if settings else ()


def codec_option(usual: str, default: tuple[str, ...] = ()) -> Callable[..., Any]:
    """The `--codec` option of a command, whose default `usual` describes."""
    return click.option(
        "-c",
        "--codec",
        "choices",
        type=choice,
        multiple=True,
        metavar="NAME[=A,B...]",
        default=default,
        help=f"A codec, with its settings. Repeatable. Default: {usual}.",
    )


def label(name: str, setting: float) -> str:
    """A setting with its unit."""
    return f"{setting:g} {CODECS[name].unit}" if CODECS[name].unit else "–"

"""The pieces of a report."""

import math
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table, with a blank line after it."""
    return "".join(line(cells) + "\n" for cells in (header, ["---"] * len(header), *rows))


def line(cells: Sequence[str]) -> str:
    """One row of a table."""
    return f"| {' | '.join(cells)} |"


def number(value: float, decimals: int, unit: str = "") -> str:
    """A cell; a dash stands for NaN, which is a figure that was not measured."""
    return "–" if math.isnan(value) else f"{value:,.{decimals}f}{unit}"


def machine() -> str:
    """The hardware and the software that the timings depend on."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in ("flexq", "numpy", "numba"))
    target = os.environ.get("NUMBA_CPU_NAME")
    packages += f" held to {target}" if target else ""
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{platform.system()}, Python {platform.python_version()}, {packages}"
    )

"""The command `python -m benchmarks.papers`."""

import json
import sys
import time
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from benchmarks.clips import FOLDER, OUTPUT
from benchmarks.markdown import machine
from benchmarks.papers import command_line, criteria, gray, side_information, speech, synthetic

EXPERIMENTS = {
    "synthetic": synthetic,
    "speech": speech,
    "side-information": side_information,
    "gray": gray,
    "command-line": command_line,
    "criteria": criteria,
}


@click.command()
@click.argument("corpus", type=FOLDER)
@click.option(
    "-e",
    "--experiment",
    "names",
    type=click.Choice(list(EXPERIMENTS)),
    multiple=True,
    help="Repeatable. Default: all.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default=OUTPUT / "papers",
    help="Folder for the measurements and pictures. Default: benchmarks/output/papers.",
)
@click.option("--reuse", is_flag=True, help="Draw from the measurements already in that folder.")
def main(corpus: Path, names: tuple[str, ...], output: Path, reuse: bool) -> None:
    """Redraw the papers' figures. CORPUS holds speech in the folders train and test."""
    output.mkdir(parents=True, exist_ok=True)
    print(machine())
    for name in names or EXPERIMENTS:
        experiment, stored = EXPERIMENTS[name], output / f"{name}.json"
        if not (reuse and stored.exists()):
            start = time.monotonic()
            with threadpool_limits(1):
                stored.write_text(json.dumps(experiment.measure(corpus)))
            print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)
        results = json.loads(stored.read_text())
        print(f"\n## {name}\n\n{experiment.report(results)}", flush=True)
        if hasattr(experiment, "draw"):
            experiment.draw(results).savefig(output / f"papers-{name}.png", dpi=80)


if __name__ == "__main__":
    main()

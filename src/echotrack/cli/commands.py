"""The commands. Each turns its arguments into one call of the pipeline, and says what came of it."""

import os
import sys
from io import BufferedIOBase
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import typer

from echotrack import pipeline
from echotrack.cli import terminal
from echotrack.cli.interrupts import prompt_interrupts
from echotrack.cli.settings import given, takes_settings
from echotrack.cli.wildcards import expand
from echotrack.errors import InputError
from echotrack.options import DetectorOptions, FrameOptions, RasterOptions, TableOptions, TrackerOptions

READING = FrameOptions, TableOptions, RasterOptions

Inputs = Annotated[
    list[Path],
    typer.Argument(metavar="INPUT", help="Recordings, arrays, rasters or tables. Several get a folder each."),
]
OUTPUT = typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")
SettingsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Take what was given from a settings file, such as a run's own.")
]
ReuseLearnt = Annotated[bool, typer.Option("--reuse-learnt", help="Fix what the settings file says was learnt, too.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Dask cluster.")]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def run() -> None:
    """Bad input, a file that cannot be written or a lack of memory gives one message and status 2."""
    terminal.prepare_streams()
    try:
        with prompt_interrupts():
            app(expand(sys.argv[1:]) if os.name == "nt" else None, prog_name="echotrack")
    except (InputError, OSError, MemoryError) as error:
        terminal.complain(f"there is not enough memory. {error}" if isinstance(error, MemoryError) else error)
        sys.exit(2)


def _examples(*commands: str) -> str:
    return "\n".join(["Examples:", *(f"  echotrack {command}" for command in commands)])


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        terminal.say([f"echotrack {version('echotrack')}"])
        raise typer.Exit


@app.callback(epilog=_examples("demo", "track recording/ -o out"))
def echotrack(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Turn radar data into detections and tracks. What you leave out is learnt from the data."""


@app.command(epilog=_examples("demo -o out/demo"))
def demo(output: Annotated[Path, OUTPUT] = Path("echotrack-demo")) -> None:
    """Track simulated boats in spiky sea clutter, beside a textbook detector."""
    with terminal.progress() as progress:
        summaries = pipeline.demo(output, progress)
    for detector, summary in summaries.items():
        terminal.say(terminal.section(detector, summary))
    terminal.say([f"Open {output / 'report.html'}"])


@app.command(
    epilog=_examples(
        "detect scene.tif -o out", "detect maps.npy -o out --axes time,doppler,range --scale db --pfa 1e-5"
    )
)
@takes_settings(DetectorOptions, *READING)
def detect(
    inputs: Inputs,
    output: Annotated[Path, OUTPUT],
    settings: SettingsFile = None,
    reuse_learnt: ReuseLearnt = False,
    scheduler: Scheduler = None,
    **typed: Any,
) -> None:
    """Find the echoes that stand out from the clutter."""
    how = {"settings": settings, "reuse_learnt": reuse_learnt} | given(typed)
    _process(inputs, output, how, tracking=False, scheduler=scheduler)


@app.command(
    epilog=_examples(
        "track recording/ -o out", "track plots.csv -o out --causal --sigma 15", "track - < plots.csv > tracks.csv"
    )
)
@takes_settings(DetectorOptions, TrackerOptions, *READING)
def track(
    inputs: Inputs,
    output: Annotated[Path | None, OUTPUT] = None,
    settings: SettingsFile = None,
    reuse_learnt: ReuseLearnt = False,
    scheduler: Scheduler = None,
    truth: Annotated[Path | None, typer.Option(metavar="FILE", help="Score the tracks against true targets.")] = None,
    **typed: Any,
) -> None:
    """Follow the objects in a recording or a table of detections.

    With - as the input, it reads CSV from standard input and writes each scan's tracks to standard output.
    """
    how: dict[str, Any] = {"settings": settings, "reuse_learnt": reuse_learnt} | given(typed)
    if inputs == [Path("-")]:
        if output or scheduler or truth:
            raise InputError("tracks from standard input go to standard output: leave out -o, --scheduler and --truth")
        with terminal.compilation_notice():
            pipeline.track_stream(cast(BufferedIOBase, sys.stdin.buffer), sys.stdout.buffer, **how)
    elif output is None:
        raise InputError("say where the results go: add -o DIR")
    else:
        _process(inputs, output, how, truth, scheduler=scheduler)


@app.command(epilog=_examples("inspect adc_data.bin", "inspect cube.mat --variable adcData"))
@takes_settings(*READING)
def inspect(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="Any input of detect or track.")],
    settings: SettingsFile = None,
    **typed: Any,
) -> None:
    """Say what a file holds, its resolutions and limits, and what is still needed to process it."""
    terminal.say(terminal.section(str(source), *pipeline.inspect(source, settings=settings, **given(typed))))


@app.command(epilog=_examples("simulate -o sim", "simulate harbour.toml -o sim --kind detections --seed 7"))
def simulate(
    output: Annotated[Path, OUTPUT],
    scene: Annotated[Path | None, typer.Argument(help="A scene in TOML. The demo's, if left out.")] = None,
    kind: Annotated[
        Literal["samples", "frames", "detections"] | None, typer.Option(help="What to write. The rawest, if left out.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="In place of the scene's own.")] = None,
) -> None:
    """Make a radar's samples, frames or detections of a scene, with the truth."""
    with terminal.progress() as progress:
        progress("Simulating", 0, None)
        files = pipeline.simulate(scene, output, kind, seed)
    terminal.say(f"Wrote {path}" for path in files)


@app.command(epilog=_examples("evaluate out/tracks.csv sim/truth.csv", "evaluate harbour.toml --cutoff 30 --runs 100"))
@takes_settings(TableOptions)
def evaluate(
    source: Annotated[Path, typer.Argument(metavar="TRACKS|SCENE", help="A table of tracks, or a scene in TOML.")],
    truth: Annotated[Path | None, typer.Argument(help="For tracks, a table of time, target, x, y.")] = None,
    cutoff: Annotated[float | None, typer.Option(help="A track farther than this from a target is false (m).")] = None,
    runs: Annotated[int, typer.Option(help="For a scene, how many times to simulate and track it.")] = 20,
    seed: Annotated[int, typer.Option(help="For a scene, the seed of the study.")] = 0,
    settings: Annotated[Path | None, typer.Option(metavar="FILE", help="For a scene, the tracker's settings.")] = None,
    scheduler: Scheduler = None,
    **typed: Any,
) -> None:
    """Score tracks against truth, or the tracker over many runs of a scene."""
    if truth:
        scored = pipeline.evaluate(source, truth, cutoff, **given(typed))
        terminal.say(terminal.section(str(source), scored.summary()))
        return
    if source.suffix.lower() != ".toml" or cutoff is None:
        raise InputError("give tracks and their truth, or a scene in TOML and --cutoff")
    with terminal.progress() as progress:
        progress(f"Tracking {runs} runs", 0, None)
        scores = pipeline.study(source, cutoff=cutoff, runs=runs, seed=seed, settings=settings, scheduler=scheduler)
    intervals = {name: f"{mean:.4g} ({low:.4g} to {high:.4g})" for name, mean, low, high in scores.itertuples()}
    terminal.say(terminal.section(f"Means of {runs} runs, with 95% intervals", intervals))


def _process(inputs: list[Path], output: Path, how: dict[str, Any], truth: Path | None = None, **run: Any) -> None:
    """`how` is the settings, and `run` the other keywords of the pipeline."""
    inputs = pipeline.distinct(inputs, **how) if len(inputs) > 1 else inputs
    if len(inputs) == 1:
        with terminal.progress() as progress:
            result = pipeline.process(inputs[0], output=output, truth=truth, progress=progress, **run, **how)
        terminal.say([*terminal.section(result.name, result.summary(), result.notes), f"Open {output / 'report.html'}"])
        return
    if truth:
        raise InputError("--truth is for one input")
    with terminal.progress() as progress:
        outcomes = list(pipeline.process_batch(inputs, output, progress=progress, **run, **how))
    terminal.say(terminal.batch_lines(outcomes))
    if failures := [outcome.error for outcome in outcomes if outcome.error]:
        raise InputError("\n  ".join([f"{len(failures)} of {len(outcomes)} inputs could not be processed:", *failures]))

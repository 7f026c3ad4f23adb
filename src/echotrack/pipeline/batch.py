"""Many inputs, each into a folder of its own. A bad one stops no other, and finished ones are not done again."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from os.path import commonpath, normpath
from pathlib import Path
from typing import Any, NamedTuple

from echotrack import formats
from echotrack.errors import InputError
from echotrack.files import toml_file
from echotrack.formats.output import check_output, is_whole, output_folder
from echotrack.options import Options
from echotrack.pipeline.chain import name_of, run
from echotrack.pipeline.cluster import workers
from echotrack.pipeline.progress import Progress, silent
from echotrack.pipeline.result import OUTPUTS, TRACKED_OUTPUTS
from echotrack.pipeline.settings import Place, Settings, resolve, to_toml


class Outcome(NamedTuple):
    """What became of one input. With neither a summary nor an error, it had been done before."""

    source: Path
    folder: Path
    summary: Mapping[str, str] = {}
    notes: Sequence[str] = ()
    error: str | None = None


def distinct(
    sources: Sequence[Place], *, settings: Settings | Place | None = None, reuse_learnt: bool = False, **options: Any
) -> list[Path]:
    """One path for each input among these, where a capture that is split over files is one input."""
    return formats.distinct(map(Path, sources), Options(**resolve(options, settings, reuse_learnt)))


def process_batch(
    sources: Sequence[Place],
    output: Place,
    *,
    tracking: bool = True,
    settings: Settings | Place | None = None,
    reuse_learnt: bool = False,
    scheduler: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Iterator[Outcome]:
    """Process each source into a folder under `output`, and give the outcomes in order. See `process`."""
    given = resolve(options, settings, reuse_learnt)
    paths = [path.absolute() for path in formats.distinct(map(Path, sources), Options(**given))]
    jobs = list(zip(paths, (Path(output).expanduser().absolute() / name for name in _folder_names(paths)), strict=True))
    check_output(Path(output), ())
    with workers(scheduler) as spread:
        progress("Processing", 0, len(jobs))
        for done, outcome in enumerate(spread(partial(_process_one, given, tracking), jobs), 1):
            progress("Processing", done, len(jobs))
            yield outcome


def _folder_names(paths: list[Path]) -> list[Path]:
    """Each input's name without a file's ending or, for names that clash, its path from the folder that they share."""
    paths = [Path(normpath(path)) for path in paths]  # A folder named .. would lead out of the output.
    names = {path: path.name if path.is_dir() else path.stem for path in paths}
    uses = Counter(name.casefold() for name in names.values())
    clashing = {path for path in paths if uses[names[path].casefold()] > 1}
    shared = commonpath([path.parent for path in clashing]) if clashing else ""
    return [path.relative_to(shared) if path in clashing else Path(names[path]) for path in paths]


def _process_one(given: dict[str, Any], tracking: bool, job: tuple[Path, Path]) -> Outcome:
    source, folder = job
    try:
        opened = formats.open(source, Options(**given))
        fingerprint = _fingerprint(opened.files, given, tracking)
        if is_whole(folder) and _recorded_fingerprint(folder) == fingerprint:
            return Outcome(source, folder)
        check_output(folder, TRACKED_OUTPUTS if tracking else OUTPUTS, opened.files)
        result = run(name_of(source), opened, given, tracking)
        with output_folder(folder, opened.files) as staging:
            result.write(staging, {"fingerprint": fingerprint})
    except (InputError, OSError, MemoryError) as error:
        return Outcome(source, folder, error=str(error) if source.name in str(error) else f"{source}: {error}")
    return Outcome(source, folder, result.summary(), result.notes)


def _fingerprint(files: Sequence[Path], given: dict[str, Any], tracking: bool) -> str:
    """A digest of all that decides the output. Files go by path, size and date: they may be huge."""
    read = [*files, *(value for value in given.values() if isinstance(value, Path))]
    stamps = [(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in read]
    job = version("echotrack"), tracking, to_toml(Settings(given=dict(sorted(given.items())), learnt={})), stamps
    return hashlib.sha256(repr(job).encode()).hexdigest()


def _recorded_fingerprint(folder: Path) -> str | None:
    if not (path := folder / "settings.toml").exists():
        return None
    with toml_file(path) as settings:
        fingerprint: str | None = settings.get("run", {}).get("fingerprint")
    return fingerprint

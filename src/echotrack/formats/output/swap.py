"""Several files of a folder replaced at once, so that an end at any point leaves the old ones or the new.

No system call renames several files at once, and the folder itself cannot be swapped: it may be the working
directory. So for a moment each name is a link through one switch, which is turned from the old files to the new.
Where links cannot be made, the old files step aside before the new come in, and the next run finishes the move.
"""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_WORK = ".echotrack-work-"


@contextmanager
def staging(directory: Path) -> Iterator[Path]:
    """An empty folder for the new files. Unless the block calls `switch`, nothing comes of them."""
    work = directory / f"{_WORK}{secrets.token_hex(4)}"
    try:
        (work / "new").mkdir(parents=True)
        yield work / "new"
    finally:
        _settle(work)


def switch(new: Path, replaced: Collection[str]) -> None:
    """Make the files in a `staging` folder count, in place of those `replaced`. Until the last rename, those do."""
    work, files = new.parent, list(new.iterdir())
    directory, old, link = work.parent, work / "old", work / "link"
    names = sorted({*replaced, *(path.name for path in files)})
    for path in files:
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    old.mkdir()
    try:
        (work / "probe").hardlink_to(files[0])
        (work / "switch").symlink_to("old", target_is_directory=True)
    except OSError:
        can_link = False
    else:
        can_link = os.name == "posix"  # Windows cannot rename over a link to a folder.
    if not can_link:
        (work / "switch").unlink(missing_ok=True)
        for name in names:
            with suppress(FileNotFoundError):
                (directory / name).rename(old / name)
        new.rename(work / "switch")
        return
    for name in names:
        with suppress(FileNotFoundError):
            (old / name).hardlink_to(directory / name)
        link.symlink_to(Path(work.name, "switch", name))
        link.replace(directory / name)
    link.symlink_to("new", target_is_directory=True)
    link.replace(work / "switch")


def recover(directory: Path) -> None:
    """Clear up after runs that were killed."""
    for work in list(directory.glob(f"{_WORK}*")):
        if work.is_dir() and not work.is_symlink():
            _settle(work)


def _settle(work: Path) -> None:
    """Put the files that count in their places, from whatever point a run reached, and clear the rest away."""
    directory = work.parent
    links = {path for path in directory.iterdir() if path.is_symlink() and work.name in path.readlink().parts}
    source = work / ("switch" if (work / "switch").exists() else "old")
    if source.is_dir() and source.resolve().parent == work.resolve():
        for file in list(source.iterdir()):
            if (path := directory / file.name) in links or not os.path.lexists(path):
                file.replace(path)
                links.discard(path)
    for path in links:
        path.unlink()
    # The switch goes last: without it, what is left of the old files would count again.
    shutil.rmtree(work / "old", ignore_errors=True)
    shutil.rmtree(work, ignore_errors=True)

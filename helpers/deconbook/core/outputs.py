"""Write results whole or not at all, and never replace a file that deconbook did not write, or that has changed."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from deconbook.core.errors import InputError, listing

_MANIFEST = ".deconbook.json"
_STAGE_PREFIX = ".deconbook-"
_MOVING = "(moving)"
_HOUR = 3600

Inputs = Iterable[str | Path]
# Each job's files, with their checksums.
Manifest = dict[str, dict[str, str]]


def checksum(path: Path) -> str:
    """Give a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_folder(out: Path) -> Path:
    """Refuse a place that cannot become a folder, and give the nearest folder to it that exists."""
    nearest = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"Cannot write into '{out}': '{nearest}' is a file.")
    return nearest


def check_outputs(out: Path, names: Iterable[str], inputs: Inputs = ()) -> None:
    """Refuse to write these files into ``out`` if that would replace an input, or an edited or foreign file."""
    names = list(names)
    for folder in {out, *((out / name).parent for name in names)}:
        check_folder(folder)
    present = [name for name in names if (out / name).exists() or (out / name).is_symlink()]
    jobs = _read_manifest(out)
    recorded = {name for files in jobs.values() for name in files}
    faults = {
        "is an input of this command": _among_inputs(out, present, inputs),
        "deconbook has no record of writing": [name for name in present if name not in recorded],
        "has changed since deconbook wrote it": [name for name in present if not _is_intact(out, name, jobs)],
    }
    for fault, found in faults.items():
        if found:
            raise InputError(f"'{out}' holds {listing(found)}, which {fault}. Move it, or choose another --out.")


@contextmanager
def staged(out: Path, job: str = "", inputs: Inputs = ()) -> Iterator[Path]:
    """Give an empty folder whose files move into ``out`` if the block ends well, and `check_outputs` agrees.

    Files that an earlier run of the same ``job`` left are removed if this run does not write them again, unless they
    have changed or are among the ``inputs``.
    """
    nearest = check_folder(out)
    _remove_abandoned_stages(nearest)
    with TemporaryDirectory(prefix=_STAGE_PREFIX, dir=nearest) as temporary, FileLock(Path(temporary, "lock")):
        stage = Path(temporary, "files")
        stage.mkdir()
        yield stage
        _move(stage, out, job, list(inputs))


@contextmanager
def staged_file(out: Path, inputs: Inputs = ()) -> Iterator[Path]:
    """Give a path whose file becomes ``out`` if the block ends well. A refusal comes before the block."""
    if out.is_dir():
        raise InputError(f"'{out}' is a folder; --out names the file to write.")
    inputs = list(inputs)
    check_outputs(out.parent, [out.name], inputs)
    with staged(out.parent, inputs=inputs) as stage:
        yield stage / out.name


def _move(stage: Path, out: Path, job: str, inputs: Inputs) -> None:
    written = {path.relative_to(stage).as_posix(): checksum(path) for path in stage.rglob("*") if path.is_file()}
    changed = [name for name in written if not _is_intact(out, name, {job: written})]
    check_outputs(out, changed, inputs)
    jobs = _read_manifest(out)
    # A run that was cut off during the moves left some old files and some new ones.
    moving = jobs.pop(_MOVING + job, {})
    earlier = jobs.get(job, {}) | {name: moving[name] for name in moving if _is_intact(out, name, {job: moving})}
    out.mkdir(parents=True, exist_ok=True)
    _write_manifest(jobs | {job: earlier, _MOVING + job: written}, stage, out)
    for name in changed:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(out / name)
    stale = earlier.keys() - written.keys() if job else set()
    for name in stale.difference(_among_inputs(out, stale, inputs)):
        if (out / name).resolve().is_relative_to(out.resolve()) and _is_intact(out, name, {job: earlier}):
            (out / name).unlink()
            with suppress(OSError):
                (out / name).parent.rmdir()
    remaining = {name: earlier[name] for name in earlier if (out / name).exists()}
    _write_manifest(jobs | {job: remaining | written}, stage, out)


def _is_intact(out: Path, name: str, jobs: Manifest) -> bool:
    return (out / name).is_file() and checksum(out / name) in [files.get(name) for files in jobs.values()]


def _among_inputs(out: Path, names: Iterable[str], inputs: Inputs) -> list[str]:
    paths = {Path(path).expanduser().resolve() for path in inputs}
    return [name for name in names if (out / name).resolve() in paths]


def _read_manifest(out: Path) -> Manifest:
    """Read the record of what was written. One that is damaged vouches for nothing."""
    try:
        return {job: dict(files) for job, files in json.loads((out / _MANIFEST).read_bytes()).items()}
    except FileNotFoundError, ValueError, TypeError, AttributeError:
        return {}


def _write_manifest(jobs: Manifest, stage: Path, out: Path) -> None:
    draft = stage.parent / _MANIFEST
    draft.write_text(json.dumps(jobs), "utf-8")
    draft.replace(out / _MANIFEST)


def _remove_abandoned_stages(folder: Path) -> None:
    """Remove what killed runs left. A run that is alive holds its stage's lock."""
    for stage in folder.glob(_STAGE_PREFIX + "?" * 8):
        with suppress(OSError):
            if (stage / "files").is_dir() or time.time() - stage.stat().st_mtime > _HOUR:
                FileLock(stage / "lock", timeout=0).acquire().lock.release()
                shutil.rmtree(stage)

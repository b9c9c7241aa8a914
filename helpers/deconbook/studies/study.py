"""Find a study by its name or by its file."""

from functools import partial
from pathlib import Path

from deconbook.core.errors import InputError, unknown
from deconbook.core.paths import DATA
from deconbook.studies.demo.study import demo_study
from deconbook.studies.public.study import public_study
from deconbook.studies.real import real_study
from deconbook.studies.roles import Study

_IN_CODE = {"demo": demo_study, "public": public_study, "real": real_study}


def study_names() -> list[str]:
    """Name the built-in studies."""
    return [*_IN_CODE, *sorted(path.stem for path in (DATA / "studies").glob("*.toml"))]


def load_study(name_or_path: str | Path) -> Study:
    """Open a built-in study or a study file. No data is read or downloaded until a role is used.

    Examples
    --------
    >>> import deconbook as db
    >>> db.load_study("demo").has("bulk", "reference", "truth")
    True
    """
    return _load(name_or_path, ())


def _load(source: str | Path, named_by: tuple[Path, ...]) -> Study:
    if source in _IN_CODE:
        return _IN_CODE[str(source)]()
    from deconbook.studies.study_file import read_study_file  # pydantic is slow to import

    folder = named_by[-1].parent if named_by else Path()
    path = DATA / "studies" / f"{source}.toml" if source in study_names() else folder / Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"There is no study file '{path}'. {unknown('study', str(source), study_names())}")
    if (path := path.resolve()) in named_by:
        raise InputError(f"{path.name} takes its data from itself, through {named_by[-1].name}.")
    return read_study_file(path, partial(_load, named_by=(*named_by, path)))

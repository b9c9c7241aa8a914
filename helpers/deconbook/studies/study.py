"""Find a study by its name or by its file."""

from pathlib import Path

from deconbook.core.errors import InputError, unknown
from deconbook.core.paths import DATA
from deconbook.studies.demo.study import demo_study
from deconbook.studies.public.study import public_study
from deconbook.studies.roles import Study

_IN_CODE = {"demo": demo_study, "public": public_study}


def study_names() -> list[str]:
    """Name the built-in studies."""
    return [*_IN_CODE, *sorted(path.stem for path in (DATA / "studies").glob("*.toml"))]


def load_study(name_or_path: str | Path) -> Study:
    """Open a built-in study or a study file. No data is read or downloaded until a role is used."""
    if name_or_path in _IN_CODE:
        return _IN_CODE[str(name_or_path)]()
    path = DATA / "studies" / f"{name_or_path}.toml" if name_or_path in study_names() else Path(name_or_path)
    if not path.expanduser().is_file():
        raise InputError(
            f"There is no study file '{name_or_path}'. {unknown('study', str(name_or_path), study_names())}"
        )
    from deconbook.studies.study_file import read_study_file

    return read_study_file(path.expanduser().resolve(), load_study)

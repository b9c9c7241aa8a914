"""What a study file may hold. ``book/studies.md`` describes each key."""

import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError, ValidationInfo, model_validator

from deconbook.core.errors import InputError, listing, unknown
from deconbook.io.limits import reading
from deconbook.studies.builtin import BUILT_IN
from deconbook.studies.downloads import registry
from deconbook.studies.roles import COHORT_KINDS, REFERENCE_FACTS, REFERENCE_KINDS

PER_SAMPLE = ("samples", "truth", "cell_truth", "stains")
_SOURCES = {"file", "download", "study", "built_in"}
_KIND_NEEDS = dict.fromkeys(["purified", "regions", "case_control", "before_qc"], "samples") | {"tissue": "reference"}
_TYPE_NAMES = {
    "string_type": "text in quotes",
    "is_instance_of": "text in quotes",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a table",
    "model_type": "text in quotes or a table",
}


def _among(kind: str, choices: Collection[str]) -> AfterValidator:
    def checked(value: str) -> str:
        if value not in choices:
            raise unknown(kind, value, choices)
        return value

    return AfterValidator(checked)


def _beside_study_file(name: Any, info: ValidationInfo) -> Any:
    if not isinstance(name, str):
        return name
    path = Path(str(info.context)) / Path(name).expanduser()
    if not name or not path.exists():
        raise InputError(f"It names '{path}', which is no file. Paths start from the study file's folder.")
    return path


class _Section(BaseModel, strict=True):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, content: Any) -> Any:
        """Take bare text as the name of a file, and suggest a spelling for an unknown key."""
        content = {"file": content} if isinstance(content, str) else content
        for key in content if isinstance(content, dict) else ():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return content


class File(_Section):
    """A path or a registered download, or a ``member`` of one that is a zip file."""

    file: Annotated[Path | None, BeforeValidator(_beside_study_file)] = None
    download: Annotated[str, _among("download", registry())] = ""
    member: str = ""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = self.model_fields_set & _SOURCES
        if len(sources) != 1:
            raise InputError("Give either 'file' or 'download'.")
        options = sorted(self.model_fields_set - {*_SOURCES, "name", *REFERENCE_FACTS})
        if options and not (self.file or self.download):
            raise InputError(f"{listing(sources)} gives data as it is, so {listing(options)} cannot be set.")
        return self


class RoleKeys(File):
    """A file, or the same role of another ``study``."""

    study: str = ""


class BulkKeys(RoleKeys):
    units: str | None = None
    layer: str | None = None


class Selection(RoleKeys):
    """What tables and atlases share: choosing rows, and renaming."""

    keep: dict[str, Any] = {}
    drop: dict[str, Any] = {}
    rename: dict[str, str] = {}


class TableKeys(Selection):
    object: str = ""
    values: dict[str, dict[str, str]] = {}
    columns: list[str] | None = None


class SampleKeys(TableKeys):
    from_name: dict[str, str] = {}


class ReferenceKeys(BulkKeys, Selection):
    built_in: Annotated[str, _among("built-in reference", BUILT_IN)] = ""
    cell_type: str | None = None
    donor: str | None = None
    block: str = ""
    labels: File | None = None
    genes: File | None = None
    name: str = ""
    kind: Annotated[str, _among("kind", REFERENCE_KINDS)] = ""
    source: str = ""
    species: str = ""
    material: str = ""
    platform: str = ""
    region: str = ""
    description: str = ""


class CohortKeys(_Section):
    description: str = ""
    kind: Annotated[str, _among("kind", COHORT_KINDS)] = ""
    source: str = ""
    bulk: BulkKeys | None = None
    samples: SampleKeys | None = None
    reference: ReferenceKeys | None = None
    truth: TableKeys | None = None
    cell_truth: TableKeys | None = None
    stains: TableKeys | None = None
    pseudobulk: BulkKeys | None = None
    changed_genes: TableKeys | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.kind and not isinstance(self, StudyKeys):
            raise InputError(f"A cohort needs a 'kind': {listing(COHORT_KINDS, 10)}.")
        needed = ["bulk", _KIND_NEEDS.get(self.kind)] if self.model_fields_set & {"kind", *PER_SAMPLE} else []
        if absent := [role for role in needed if role and role not in self.model_fields_set]:
            raise InputError(f"It also needs {listing(absent)}.")
        return self


class StudyKeys(CohortKeys):
    name: str = ""
    extends: str = ""
    simulated: bool | None = None
    labels: dict[str, str] = {}
    references: dict[str, ReferenceKeys] = {}
    cohorts: dict[str, CohortKeys] = {}
    measured: TableKeys | None = None
    nuclei_proportions: TableKeys | None = None
    cell_sizes: TableKeys | None = None
    gene_sets: RoleKeys | None = None
    markers: RoleKeys | None = None


def place(path: Path, headings: Sequence[object]) -> str:
    """Name a table of a study file, as ``[cohorts.trial] of mine.toml``."""
    return f"[{'.'.join(map(str, headings))}] of {path.name}" if headings else path.name


def read_keys(path: Path) -> StudyKeys:
    """Read and check a study file, and report its first fault in plain words."""
    with reading(path, "a study file", tomllib.TOMLDecodeError, UnicodeDecodeError):
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    try:
        return StudyKeys.model_validate(content, context=path.parent)
    except ValidationError as errors:
        fault = errors.errors()[0]
    keys = fault["loc"]
    if wanted := _TYPE_NAMES.get(fault["type"]):
        raise InputError(f"In {place(path, keys[:-1])}, '{keys[-1]}' must be {wanted}, not {fault['input']!r}.")
    headings = keys if isinstance(fault["input"], dict) else keys[:-1]
    raise InputError(f"In {place(path, headings)}: {fault['msg'].removeprefix('Value error, ')}")

"""The public bulk cohorts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.estimate import rescale, shares
from deconbook.core.reference import Reference
from deconbook.studies.downloads import registry
from deconbook.studies.public.dlpfc import dlpfc_cohorts
from deconbook.studies.public.files import LENGTHS, as_bulk, lazy, r_object, r_objects, text_table
from deconbook.studies.public.references import NUCLEI_FILES, ZHANG, velmeshev_nuclei, zhang_samples
from deconbook.studies.roles import Cohort, Lazy

Samples = tuple[Bulk, pd.DataFrame]

_GTEX = "DaMiRseq/data/SE.rda"
_GTEX_MEANS = "gtex_bulk_matrix.rda"
_AGING = "aba_marker_expression.rda"
_STAINS = "aba_pheno_data.rda"
_RAMAKER_SAMPLES = "GSE80655-Sample-Metadata.csv"
_RAMAKER_COLUMNS = {
    "brain_region": "region",
    "clinical_diagnosis": "diagnosis",
    "age_at_death": "age",
    "gender": "sex",
    "Brain_pH": "ph",
    "post-mortem_interval": "pmi",
}
_DIAGNOSES = {"Bipolar Disorder": "Bipolar", "Major Depression": "Depression"}
_BERTO = {"Neuron": "NeuN", "OligoOPC": "OLIG2"}
_DONOR_SUMS = "rawcount_matrix_bulk_4_org.rds"
_REGIONS = {
    "ACC": "Anterior cingulate cortex",
    "AnCg": "Anterior cingulate cortex",
    "FC": "Frontal cortex",
    "FWM": "Forebrain white matter",
    "HIP": "Hippocampus",
    "nAcc": "Nucleus accumbens",
    "PCx": "Parietal cortex",
    "TCx": "Temporal cortex",
}


def _roles(read: Callable[[], Samples], *files: str) -> dict[str, Lazy[Any]]:
    both = lazy(read, *files)
    return {"bulk": both.then(lambda pair: pair[0]), "samples": both.then(lambda pair: pair[1].rename_axis("sample"))}


def _gtex() -> Samples:
    slots = r_object(_GTEX).slots
    samples = slots["colData"].astype(str)
    samples = samples.drop(columns="class").assign(region=samples["class"].map(_REGIONS))
    (counts,) = slots["assays"].slots["data"].slots["listData"]
    return as_bulk(pd.DataFrame(counts.to_numpy(), slots["NAMES"], samples.index), "the GTEx cortex samples"), samples


def _gtex_regions() -> Samples:
    means = r_object(_GTEX_MEANS).filter(regex="^Brain - ")
    names = means.columns.str.replace(r"^Brain - | \(.*\)$", "", regex=True).str.capitalize()
    bulk = as_bulk(means.set_axis(names, axis=1), "GTEx's regional means")
    return bulk, pd.DataFrame({"region": names}, names)


def _ramaker_tables() -> list[str]:
    return [name for name in registry() if "gse80655_dge/data/processed/" in name]


def _ramaker() -> Samples:
    """Join the tables of each region, sex and diagnosis, among which the controls recur."""
    tables = [text_table(name, sep=",", index_col=0, keep_default_na=False) for name in _ramaker_tables()]
    joined = pd.concat(tables, axis=1, join="inner")
    counts = joined.loc[:, ~joined.columns.duplicated()].sort_index(axis=1)
    # The depression tables give a few symbols to other genes, which would look like an effect of depression.
    counts = counts[(counts[joined.columns].to_numpy() == joined.to_numpy()).all(axis=1)]
    runs = text_table(_RAMAKER_SAMPLES, sep=",").drop_duplicates("Sample-ID").set_index("Sample-ID")
    samples = runs.loc[counts.columns, list(_RAMAKER_COLUMNS)].rename(columns=_RAMAKER_COLUMNS)
    samples = samples.replace({"region": _REGIONS, "diagnosis": _DIAGNOSES})
    # The source names no donors. These five facts never occur together twice in one region.
    person = samples.groupby(["diagnosis", "age", "sex", "ph", "pmi"]).ngroup() + 1
    return as_bulk(counts, "Ramaker's samples"), samples.assign(donor=person.map("inferred-{:02}".format))


def _aging() -> Samples:
    bulk = as_bulk(r_object(_AGING), "the Allen Aging samples", "rpkm")
    regions = r_object(_STAINS).set_index("id").loc[bulk.samples, "structure_acronym.x"]
    return bulk, regions.map(_REGIONS).to_frame("region")


def _stains() -> pd.DataFrame:
    table = r_object(_STAINS).set_index("id").rename(columns={"ihc_gfap_ffpe": "Astro", "ihc_iba1_ffpe": "Micro"})
    return table[["Astro", "Micro"]].rename_axis(index="sample", columns="cell_type")


def _zhang() -> Samples:
    values, types = zhang_samples()
    return as_bulk(values, "Zhang's purified samples", "rpkm"), types.to_frame("cell_type")


def _by_type_and_donor(tables: dict[str, pd.DataFrame], name: str) -> Samples:
    """Join one table of genes × donors per cell type."""
    joined = pd.concat(tables, axis=1, join="inner", names=["cell_type", "donor"])
    samples = joined.columns.to_frame().set_axis(joined.columns.map("_".join))
    return as_bulk(joined.set_axis(samples.index, axis=1), name), samples


def _berto(counted: str) -> Samples:
    tables = {
        name: r_objects(f"Primates_{stain}_Data.RData")[f"HCR_{stain}_{counted}"].filter(like="_Hsap_")
        for name, stain in _BERTO.items()
    }
    by_donor = {name: table.rename(columns=lambda column: column.partition("_")[0]) for name, table in tables.items()}
    return _by_type_and_donor(by_donor, "Berto's sorted nuclei")


def _velmeshev_donors() -> Samples:
    sums = velmeshev_nuclei().pseudobulk.counts
    tables = {name: sums[name] for name in NUCLEI_FILES} | {"Excit": r_object(_DONOR_SUMS)}
    return _by_type_and_donor(dict(sorted(tables.items())), "Velmeshev's nuclei, summed by donor")


def _retina(batch: int) -> Cohort:
    name = f"retina-{batch}"
    files = {part: f"benchmark_{part}_batch{batch}.rda" for part in ("bulk", "pseudobulk", "reference")}
    files["truth"] = "benchmark_ground_truth.rda"

    def samples() -> Samples:
        bulk = as_bulk(r_object(files["bulk"]), f"the {name} samples")
        return bulk, pd.DataFrame({"donor": bulk.samples}, bulk.samples)

    def reference() -> Reference:
        means = r_object(files["reference"])["reference"].sort_index(axis=1)
        return Reference.from_signature(means, units="umi", name=f"the {name} nuclei")

    def cells() -> pd.DataFrame:
        table = r_object(files["truth"])[r_object(files["bulk"]).columns].sort_index().T
        return shares(table).rename_axis(index="sample", columns="cell_type")

    def rna() -> pd.DataFrame:
        return rescale(cells(), r_object(files["reference"])["cell.size"])

    roles: dict[str, Lazy[Any]] = {
        **_roles(samples, files["bulk"]),
        "reference": lazy(reference, files["reference"]),
        "pseudobulk": lazy(lambda: as_bulk(r_object(files["pseudobulk"]), f"the {name} nuclei"), files["pseudobulk"]),
        "cell_truth": lazy(cells, files["truth"], files["bulk"]),
        "truth": lazy(rna, files["truth"], files["bulk"], files["reference"]),
    }
    return Cohort(
        name, roles, f"human retina with matched nuclei, batch {batch} of the DeMixSC benchmark", "tissue", name
    )


def public_cohorts() -> dict[str, Cohort]:
    """Give every public cohort, unread."""
    berto = [f"Primates_{stain}_Data.RData" for stain in _BERTO.values()]
    cohorts = [
        Cohort("gtex", _roles(_gtex, _GTEX), "40 GTEx samples of two cortical regions", "regions", "GTEx"),
        Cohort(
            "gtex-regions",
            _roles(_gtex_regions, _GTEX_MEANS),
            "one mean profile for each of GTEx's 13 brain regions",
            "regions",
            "GTEx",
        ),
        Cohort(
            "ramaker",
            _roles(_ramaker, _RAMAKER_SAMPLES, *_ramaker_tables()),
            "201 samples of three regions from Ramaker's psychiatric cohort, with inferred donors",
            "case_control",
            "Ramaker 2017",
        ),
        Cohort(
            "allen-aging",
            _roles(_aging, _AGING, _STAINS, LENGTHS) | {"stains": lazy(_stains, _STAINS)},
            "377 samples of the Allen Aging, Dementia and TBI study, on 395 genes, with GFAP and IBA1 staining",
            "regions",
            "Allen Aging",
        ),
        Cohort("zhang", _roles(_zhang, ZHANG, LENGTHS), "Zhang's immunopanned cells", "purified", "Zhang 2016"),
        *(
            Cohort(
                name,
                _roles(partial(_berto, counted), *berto),
                f"Berto's sorted nuclei, {how}",
                "purified",
                "Berto 2019",
            )
            for name, counted, how in [("berto", "Exons", "in exons"), ("berto-gene-body", "GeneBody", "with introns")]
        ),
        Cohort(
            "velmeshev-donors",
            _roles(_velmeshev_donors, _DONOR_SUMS, *NUCLEI_FILES.values()),
            "Velmeshev's nuclei summed by donor; the excitatory cluster is inferred to be layer 2/3",
            "purified",
            "Velmeshev 2019",
        ),
        _retina(1),
        _retina(2),
        *dlpfc_cohorts(),
    ]
    return {cohort.name: cohort for cohort in cohorts}

import deconbook as db
from deconbook.experiments import reference_free


def test_a_wide_range_helps_and_nothing_is_downloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("DECONBOOK_DATA", str(tmp_path))
    study = db.load_study("demo")
    trials = {
        ("whole-cells", spread): reference_free.run_trial(study, "whole-cells", spread, samples=30, genes=1000)
        for spread in ("narrow", "wide")
    }
    recovered = reference_free.types_recovered(trials)
    assert recovered.loc["linseed", "wide"] > recovered.loc["linseed", "narrow"]
    assert recovered.loc["dtangle", "wide"] == 6
    assert "deconbook fetch" in trials["whole-cells", "wide"].reasons["xcell"]

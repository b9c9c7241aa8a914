import pandas as pd
import pytest

from deconbook.core.errors import InputError
from deconbook.experiments.paper import beside_paper, correlation_range, published_scores
from deconbook.studies.published import published_table


def test_the_tables_hold_the_numbers_in_the_papers_text():
    scores = published_scores()
    assert scores.index.is_unique and len(scores) == 6 * 15
    assert scores.loc[("bisque", "mean-ratio-top25"), ["pearson", "rmse"]].round(3).tolist() == [0.538, 0.141]
    assert correlation_range(scores, scores.index.unique("gene_set")).loc["hspe"].round(2).tolist() == [-0.11, 0.6]
    counts = published_table("dqg_counts").query("within == 'Total'").set_index("higher_in")["genes"]
    assert counts.to_dict() == {"RiboZeroGold": 996, "polyA": 1005}


def test_what_the_paper_did_not_run_stays_empty():
    ours = pd.DataFrame({"pearson": [0.1, 0.2]}, pd.Index(["ballast", "music"], name="method"))
    assert beside_paper(ours, "full")["Pooled r, paper"].isna().tolist() == [True, False]
    assert beside_paper(ours, "mean-ratio-top3")["Pooled r, paper"].isna().all()


def test_an_unknown_table_is_refused():
    with pytest.raises(InputError, match="Did you mean 'accuracy'"):
        published_table("acuracy")

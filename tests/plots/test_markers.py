import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.colors import same_color

from deconbook.plots.markers import ratio_against_fold_change
from deconbook.plots.style import cell_type_colours


def test_the_top_genes_by_mean_ratio_are_in_colour_and_each_rankings_best_is_named():
    rows = [
        ("Astro", "loud", 1.5, 3, 9.0, 1),
        ("Astro", "clean", 8.0, 1, 2.0, 3),
        ("Astro", "fair", 4.0, 2, 3.0, 2),
        ("Oligo", "both", 7.0, 1, 6.0, 1),
        ("Oligo", "strong", 1.1, 3, 5.0, 2),
        ("Oligo", "faint", 3.0, 2, 1.0, 3),
    ]
    statistics = pd.DataFrame(rows, columns=["cell_type", "symbol", "ratio", "ratio_rank", "standardised", "test_rank"])
    figure = ratio_against_fold_change(statistics, top=2)
    plt.close(figure)

    coloured = {}
    for ax, (name, colour) in zip(figure.axes, cell_type_colours(["Astro", "Oligo"]).items(), strict=True):
        (line,) = (line for line in ax.lines if same_color(line.get_color(), colour))
        coloured[name] = line.get_xydata().tolist()
    assert coloured == {"Astro": [[8, 2], [4, 3]], "Oligo": [[7, 6], [3, 1]]}
    named = {text.get_text(): (text.xy, text.get_ha()) for text in figure.axes[0].texts}
    assert named == {"clean": ((8, 2), "right"), "loud": ((1.5, 9), "left")}

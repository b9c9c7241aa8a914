from deconbook.plots.style import cell_type_colours, method_colours, short


def test_a_major_type_has_one_colour_under_its_usual_spellings():
    for spellings in (["Astro", "astrocytes"], ["OPC", "Oligodendrocyte precursor"], ["Oligo", "oligodendrocytes"]):
        assert len({cell_type_colours([name])[name] for name in spellings}) == 1
    assert cell_type_colours(["OPC"])["OPC"] != cell_type_colours(["Oligo"])["Oligo"]


def test_types_in_one_figure_differ_and_the_major_ones_keep_their_colour():
    major = ["Astro", "Endo", "Excit", "Inhib", "Micro", "OPC", "Oligo"]
    names = [*major, "Excit_2", *(f"cluster {number}" for number in range(20))]
    colours = cell_type_colours(names)
    assert len(set(colours.values())) == len(names)
    assert colours == cell_type_colours(reversed(names))
    assert {name: colours[name] for name in major} == cell_type_colours(major)


def test_a_subtype_does_not_take_the_colour_of_another_major_type():
    names = [*(f"Astro_{number}" for number in range(7)), "Micro", "Oligo"]
    assert cell_type_colours(names).items() >= cell_type_colours(["Micro", "Oligo"]).items()


def test_a_method_has_one_colour_by_name_and_by_title():
    assert method_colours(["music"])["music"] == method_colours(["MuSiC", "mine"])["MuSiC"]


def test_long_names_keep_both_ends():
    assert short("donor-" + "x" * 50 + "-07", 16) == "donor-xx…xxxx-07"

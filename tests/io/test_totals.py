"""A row of numbers is left out where its label and values agree. Otherwise the user decides."""

import pytest

import linalg_pca as lp

HEADER = "name,a,b\n"
EAST = "A,11,25\nB,14,21\nC,19,28\n"
WEST = "D,12,22\nE,17,29\nF,13,20\n"


@pytest.fixture
def names(tmp_path):
    def names(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return lp.read_table(tmp_path / "t.csv", **options).labels["name"]

    return names


PROVEN = {
    "Excel's": f"{EAST}East Total,44,74\n{WEST}West Total,42,71\nGrand Total,86,145\n",
    "above each group": f"Total East,44,74\n{EAST}Total West,42,71\n{WEST}",
    "below each group": f"{EAST}Total,44,74\n{WEST}Total,42,71\n",
    "at both ends": f"Total,86,145\n{EAST}{WEST}Total,86,145\n",
    "a mean first": f"Mean,14.33,24.17\n{EAST}{WEST}",
}
AMBIGUOUS = {
    "one subtotal is off": f"{EAST}East Total,44,74\n{WEST}West Total,50,60\n",
    "a subtotal of one row": EAST + WEST.replace("F,", "East Total,73,125\nF,") + "F Total,13,20\n",
    "a sum beside a rate": f"{EAST}{WEST}World,86,24\n",
    "a mean in the middle": f"{EAST}Mean,14.67,24.67\n{WEST}",
    "means of groups": f"{EAST}East Average,14.7,24.7\n{WEST}West Average,14,23.7\n",
    "a caption": f"{EAST}{WEST}Site 9:,12,\n",
    "a mark": f"{EAST}{WEST}!Kung,12,\n",
    "below an empty row": f"{EAST}{WEST},,\nExported,2024,\n",
    "numbered groups": f"Batch,12,12\n{EAST}{WEST}",
}


@pytest.mark.parametrize("case", PROVEN)
def test_summaries_that_their_values_prove_are_skipped(names, case):
    assert names(HEADER + PROVEN[case]) == list("ABCDEF")


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_the_user_decides_on_an_ambiguous_row(names, case):
    text = HEADER + AMBIGUOUS[case]
    with pytest.raises(lp.InputError, match=r"--totals skip .*--totals keep"):
        names(text)
    assert names(text, totals="skip") == list("ABCDEF")
    labels = [line.split(",")[0] for line in AMBIGUOUS[case].splitlines()]
    assert names(text, totals="keep") == list(filter(None, labels))


def test_a_total_among_mostly_rates_is_asked_about(names):
    rows = [f"{row},0.{i},1.{i},2.{i}\n" for i, row in enumerate((EAST + WEST).split())]
    with pytest.raises(lp.InputError, match=r"Row 8 \('World'\).*--totals"):
        names("name,a,b,c,d,e\n" + "".join(rows) + "World,86,145,0.3,1.2,2.3\n")


def test_one_row_of_a_category_that_adds_up_by_chance_is_data(names):
    assert len(names(f"{HEADER}{EAST}All,44,74\n{WEST}All,9,31\nAll,15,2\n")) == 9


def test_a_row_that_is_near_its_one_neighbour_is_no_total_of_it(names):
    assert len(names(f"{HEADER}Abbey,51.49,3.127\nNational Gallery,51.59,3.128\n{WEST}")) == 5

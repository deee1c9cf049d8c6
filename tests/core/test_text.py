import pytest
from rich.cells import cell_len

from linalg_pca.core.text import printable, shortened
from tests.awkward import NAMES


def test_long_names_keep_the_ending_that_tells_them_apart():
    assert shortened("a" * 50 + "_2023", 26).endswith("_2023")


def test_control_characters_are_spelled_out_and_all_else_is_kept():
    assert printable("a\x1b[2J\r\x9b\u202e\ud800") == r"a\x1b[2J\r\x9b\u202e\ud800"
    for name in [*NAMES, "01\u3000穀類"]:
        assert printable(name) == name


@pytest.mark.parametrize("letter", ["a", "食", "a食", "e\u0301", "👩\u200d🔬", "❤\ufe0f", "\x1b"])
def test_a_shortened_name_fills_its_cells_and_no_more(letter):
    for cells in range(8, 30):
        assert cells - 1 <= cell_len(shortened(letter * 40, cells)) <= cells

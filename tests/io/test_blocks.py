"""A long file is read in blocks, and where a row falls never changes what it means."""

import gzip
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalg_pca as lp
from linalg_pca.io.formats.text import blocks, decoding
from tests.io.padding import HEAD_BYTES, padded

VALUES = np.random.default_rng(0).normal(size=(400, 3)).round(5)
LINES = ["a,name,b,c", *(f"{a},r{i},{b},{c}" for i, (a, b, c) in enumerate(VALUES))]


def outcome(path, **options):
    try:
        table = lp.read_table(path, **options)
    except lp.InputError as error:
        return str(error)
    return table.numbers.tobytes(), table.labels, table.notes


def with_row(row):
    return "\n".join([*LINES[:200], row, *LINES[200:]]) + "\n"


def with_late_row(row):
    return padded(with_row(row))


STYLES = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "european": lambda text: text.translate(str.maketrans(",.", ";,")).encode(),
    "spaces": lambda text: text.replace(",", " ").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
}
ROWS = [
    *("1,x,2,3", "", ",,,", "  ", "1,x,2", "1,x,2,3,4", "1,x,2,3,", "1,x,2,", "NA,NA,2,NA"),
    *("?,x,nan,3", "1,x,two,3", "1,x,inf,3", "1,x,1e999,3", " 1 , x , 2 ,3", '"1","x",2,3'),
    *('1,"x,y",2,', '1,"x\ny",2,3', '1,"' + "x\n" * 30 + '",2,3', '1,5" pipe,2,3', '1, "x",2,3'),
    *('1,"x""y",2,3', '1,"x,2,3', "1,é,−2,3", "1,x,0x10,3", "a,name,b,c"),
]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.slow
def test_any_row_reads_the_same_in_a_late_block_as_in_the_first(path, style):
    for row in ROWS:
        path.write_bytes(STYLES[style](with_row(row)))
        expected = outcome(path)
        path.write_bytes(STYLES[style](with_late_row(row)))
        found = outcome(path)
        if isinstance(expected, str):
            assert "Row 201" in expected, row
        if "inf" in row:  # Polars makes it a number, which is refused in other words.
            assert "Row 201, column 'b' is infinite" in found or found == expected
        else:
            assert found == expected, row


def test_a_repeated_header_is_named_even_as_the_last_row_of_a_block(path):
    path.write_text(padded("\n".join(LINES)))
    *_, last_block = blocks.read_blocks(path, "utf-8")
    row = last_block.first_line  # The header pushes one more row into the block before.
    path.write_text(padded("\n".join([*LINES[: row - 1], LINES[0], *LINES[row - 1 :]])))
    *_, last_block = blocks.read_blocks(path, "utf-8")
    assert last_block.first_line == row + 1
    assert f"Row {row} ('a') is the header of a second table" in outcome(path)


def test_regular_blocks_are_parsed_by_polars_and_are_exact(path):
    values = np.random.default_rng(1).normal(size=(600, 2))
    values[200:500] *= 10.0 ** np.arange(-150, 150)[:, None]

    def save():
        np.savetxt(path, values, delimiter=",", header="a,b", comments="")
        path.write_text(padded(path.read_text()))

    save()
    assert_array_equal(lp.read_table(path).numbers, values)
    values[300, 1] = np.inf  # Only Polars takes "inf" for a number.
    save()
    assert "Row 302, column 'b' is infinite" in outcome(path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "long.csv"


def test_a_late_thousands_point_is_not_taken_for_a_decimal_mark(path):
    path.write_bytes(STYLES["european"](with_late_row("1,x,@,3")).replace(b"@", b"1.234"))
    assert "Row 201, column 'b' holds '1.234'" in outcome(path)
    assert lp.read_table(path, decimal=",").numbers[199, 1] == 1234


def test_an_infinity_that_is_declared_missing_is_a_gap_in_a_late_block_too(path):
    path.write_text(with_late_row("1,x,inf,3"))
    assert np.argwhere(np.isnan(lp.read_table(path, na="inf").numbers)).tolist() == [[199, 1]]


def test_a_late_byte_of_another_encoding_is_named_by_row(path):
    path.write_bytes(with_late_row("1,café,2,3").encode("cp1252"))
    assert "Row 201 is not valid utf-8" in outcome(path)
    assert lp.read_table(path, encoding="cp1252").labels["name"][199] == "café"


def test_a_column_that_only_begins_empty_is_not_dropped(path):
    path.write_text(padded("a,b,late\n" + "1,2,\n3,5,\n" * 300 + "4,1,7\n" * 50))
    assert "Row 602, column 'late' holds '7'" in outcome(path)
    assert lp.read_table(path, columns="a:late").numbers[-1].tolist() == [4, 1, 7]


def test_a_total_below_a_long_table_is_skipped(path):
    path.write_text(padded("\n".join([*LINES, "Total,,5,6", "", "Source: survey", ""])))
    assert_array_equal(lp.read_table(path).numbers, VALUES)


@pytest.mark.parametrize("place", [0, 400])
def test_a_total_of_a_long_table_is_judged_by_the_rows_in_view(path, place):
    parts = abs(VALUES)

    def save(label):
        rows = [f"r{i},{a},{b},{c}" for i, (a, b, c) in enumerate(parts)]
        rows.insert(place, ",".join([label, *map(str, parts.sum(axis=0))]))
        path.write_text(padded("\n".join(["name,a,b,c", *rows])))

    for label in ("Total", "全国"):
        save(label)
        assert_array_equal(lp.read_table(path).numbers, parts)
    save("Wales")
    assert f"Row {place + 2} ('Wales') looks like a total" in outcome(path)


@pytest.mark.parametrize("row", ["1,Total,2,3", "1, EAST TOTAL: ,2,3", ",合計,2,3"])
def test_a_total_in_the_middle_of_a_long_table_is_asked_about(path, row):
    path.write_text(with_late_row(row), encoding="utf-8")
    assert re.search("Row 201 .*--totals skip", outcome(path))
    assert_array_equal(lp.read_table(path, totals="skip").numbers, VALUES)
    assert len(lp.read_table(path, totals="keep").numbers) == 401


def test_a_total_late_in_the_first_block_is_asked_about(path):
    rows = LINES[1:] * 6  # More than are added up.
    path.write_text("\n".join([LINES[0], *rows, "1,Total,2,3", padded("\n".join(LINES[1:]))]))
    assert re.search("Row 2402 .*--totals skip", outcome(path))


def test_a_category_called_total_is_data_throughout_a_long_table(path):
    path.write_text(padded(re.sub(r"r\d*[05],", "Total,", "\n".join(LINES))))
    assert_array_equal(lp.read_table(path).numbers, VALUES)


@pytest.mark.parametrize("bytes_in_first_block", [1, 2, 3])
def test_a_first_block_that_ends_inside_a_letter_is_still_utf_8(path, bytes_in_first_block):
    start = padded("\n".join(LINES))[: HEAD_BYTES - 100].rpartition("\n")[0] + "\n1,"
    text = start.ljust(HEAD_BYTES - bytes_in_first_block) + "日本語,2,3\n"
    path.write_bytes(text.encode())
    table = lp.read_table(path)
    assert (table.labels["name"][-1], table.notes) == ("日本語", ())


@pytest.mark.slow
def test_a_file_without_line_ends_is_refused(path):
    path.write_bytes(b"1," * 35_000_000)
    assert "too long" in outcome(path)


def test_a_lone_inch_sign_does_not_make_one_block_of_the_rest(path, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", 10_000)
    path.write_text("\n".join([*LINES, '1,5" pipe,2,3', *LINES[1:] * 400]))
    sizes = [len(block.data) for block in blocks.read_blocks(path, "utf-8")]
    assert max(sizes) < sum(sizes) / 3

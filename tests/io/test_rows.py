"""`rows=` reads part of a file, and a second table below the first is named as that."""

import gzip
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import linalg_pca as lp

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(30, 3)).round(3)
FRAME = pd.DataFrame(VALUES, columns=list("abc")).assign(id=np.arange(30) * 7)


def place(i):
    return f"Room {i}" if i > 5 else f"Hall{i}"


# How to save the table, and the number of its first row of data.
FORMATS = {
    "csv": (lambda path: FRAME.to_csv(path, index=False), 2),
    "csv.gz": (lambda path: FRAME.to_csv(path, index=False, encoding="utf-16"), 2),
    "tsv": (lambda path: FRAME.to_csv(path, index=False, sep="\t", lineterminator="\r"), 2),
    "txt": (lambda path: path.write_text(FRAME.rename(index=place).to_string()), 2),
    "xlsx": (lambda path: FRAME.to_excel(path, index=False, startrow=2), 4),
    "parquet": (lambda path: FRAME.to_parquet(path, row_group_size=7), 1),
    "npy": (lambda path: np.save(path, VALUES), 1),
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_chosen_rows_keep_the_names_above_them(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    save, top = FORMATS[suffix]
    save(path)
    whole = lp.read_table(path)
    for rows, expected in [
        (f"{top + 10}:{top + 19}", VALUES[10:20]),
        ((top, top + 4), VALUES[:5]),
        (f":{top + 4}", VALUES[:5]),
        ((top + 29, None), VALUES[29:]),
        (f"{top + 25}:999", VALUES[25:]),
    ]:
        table = lp.read_table(path, rows=rows)
        assert_array_equal(table.numbers, expected)
        assert (table.names, table.set_aside) == (whole.names, whole.set_aside)
        assert table.notes[0].startswith("Read only rows")
    with pytest.raises(lp.InputError, match="--rows"):
        lp.read_table(path, rows="500:")


@pytest.mark.parametrize("rows", ["5", "0:4", "9:3", "a:b", "-3:", range(3, 5), (1, 2, 3), 7])
def test_anything_but_a_first_and_a_last_row_is_refused(rows):
    with pytest.raises(lp.InputError, match="as in 5:40"):
        lp.read_table("unread.csv", rows=rows)


def test_an_error_in_the_chosen_rows_gives_the_row_in_the_file(tmp_path):
    frame = FRAME.copy()
    frame.loc[[2, 20], "b"] = np.inf
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    np.save(tmp_path / "t.npy", frame)
    for suffix, row in [("csv", 22), ("parquet", 21), ("npy", 21)]:
        with pytest.raises(lp.InputError, match=f"Row {row}, "):
            lp.read_table(tmp_path / f"t.{suffix}", rows="10:")


def lines(header, values):
    return [header, *(",".join([f"r{i}", *map(str, row)]) for i, row in enumerate(values))]


def advised(path, **options):
    """Return the table that each remedy of the error gives."""
    with pytest.raises(lp.InputError, match="header of a second table") as error:
        lp.read_table(path, **options)
    choices = re.findall(r"--rows (\S+)", str(error.value))
    return [lp.read_table(path, rows=rows, **options) for rows in choices]


SECOND_TABLES = {
    "the same header": ("site,a,b,c", (8, 3)),
    "other names": ("plot,x,y,z", (8, 3)),
    "narrower": ("plot,x,y", (8, 2)),
    "wider and longer": ("plot,v,w,x,y,z", (70, 5)),
}


@pytest.mark.parametrize("between", [[], [""], [",,,", "Table 2,,,"], ["", "Source: us", ""]])
@pytest.mark.parametrize("kind", SECOND_TABLES)
def test_a_second_table_is_named_and_each_can_be_taken(tmp_path, kind, between):
    header, shape = SECOND_TABLES[kind]
    values = np.random.default_rng(1).normal(size=shape).round(3)
    text = [*lines("site,a,b,c", VALUES), *between, *lines(header, values)]
    (tmp_path / "t.csv").write_text("\n".join(text))
    book = openpyxl.Workbook()
    for line in text:
        book.active.append(line.split(","))
    book.save(tmp_path / "t.xlsx")
    for path in tmp_path.iterdir():
        first, second = advised(path)
        assert_array_equal(first.numbers, VALUES)
        assert_array_equal(second.numbers, values)
        assert second.names == tuple(header.split(",")[1:])
        tail = lp.read_table(path, rows=f"{len(text) - 3}:")
        assert_array_equal(tail.numbers, values[-4:])
        assert tail.names == second.names


@pytest.mark.parametrize("below", [["site,2001,2002,2003"], ["", "site,2011,2012,2013"]])
def test_a_second_header_of_numbers_is_no_data(tmp_path, below):
    path = tmp_path / "t.csv"
    second = lines(below[-1], VALUES[:9])
    path.write_text("\n".join([*lines("site,2001,2002,2003", VALUES), *below[:-1], *second]))
    assert [len(table.numbers) for table in advised(path)] == [30, 9]
    assert len(lp.read_table(path, totals="keep").numbers) == 40


def test_a_second_table_of_a_transposed_file_is_named(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("\n".join([*lines("gene,a,b,c", VALUES), "", *lines("gene,x,y,z", VALUES[:9])]))
    first, second = advised(path, transpose=True)
    assert_array_equal(first.numbers, VALUES.T)
    assert second.labels == {"sample": ["x", "y", "z"]}


def test_one_row_of_figures_above_the_table_is_a_title(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("\n".join(["latitude,longitude", "52.5,13.4", "", *lines("t,a,b,c", VALUES)]))
    assert_array_equal(lp.read_table(path).numbers, VALUES)


@pytest.mark.slow
def test_rows_and_second_tables_are_found_anywhere_in_a_long_file(tmp_path):
    values = RNG.normal(size=(170_000, 3))  # 11 MB, which is three blocks.
    text = "\n".join([*lines("site,a,b,c", values), "", *lines("plot,x,y,z", values[:20_000])])
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(text.encode(), 1))
    first, second = advised(path)
    assert_array_equal(first.numbers, values)
    assert_array_equal(second.numbers, values[:20_000])
    end_of_head = text[: 1 << 20].count("\n")
    for start in (end_of_head, end_of_head + 1, 150_000):
        part = lp.read_table(path, rows=(start, 160_000))
        assert_array_equal(part.numbers, values[start - 2 : 160_000 - 1])
        assert part.names == ("a", "b", "c")
    assert lp.read_table(path, header=170_003, rows="180000:").names == ("x", "y", "z")
    pd.DataFrame(values, columns=list("abc")).to_parquet(tmp_path / "t.parquet")
    assert_array_equal(lp.read_table(tmp_path / "t.parquet", rows="99999:").numbers, values[99998:])

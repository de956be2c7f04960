from pathlib import Path

import ironcalc
import numpy as np
import openpyxl
import polars
import pytest
from pytest import approx

from mutuo import compare, compare_table, read

pytestmark = pytest.mark.usefixtures("directory")

COUNTS = [[40, 0, 3], [10, 25, 0]]


def results(model):
    model.evaluate()
    return {
        model.get_cell_value(0, row, 1): model.get_cell_value(0, row, 2) for row in range(4, 12)
    }


def expected(c):
    names = ["VI", "NVI", "Split", "Merge", "MI", "H(rows)", "H(columns)", "H(rows, columns)"]
    return approx(
        dict(zip(names, [c.vi, c.nvi, c.split, c.merge, c.mi, c.h_a, c.h_b, c.h_ab], strict=True)),
        abs=1e-9,
    )


def enter(model, counts, top, left):
    for (i, j), count in np.ndenumerate(counts):
        model.set_user_input(
            0, top + i, left + j, str(count)
        ) if count else model.clear_cell_contents(0, top + i, left + j)


@pytest.mark.parametrize("unit", ["bits", "nats"])
def test_the_workbook_follows_its_counts(unit):
    compare_table(COUNTS, unit=unit).to_excel("live.xlsx")
    model = ironcalc.load_from_xlsx("live.xlsx", "en", "UTC", "en")
    assert results(model) == expected(compare_table(COUNTS, unit=unit))
    for counts in ([[1, 2, 0], [0, 7, 0]], [[0, 50, 0], [50, 0, 0]], [[0, 9, 0], [0, 0, 0]]):
        enter(model, counts, 15, 2)
        assert results(model) == expected(compare_table(counts, unit=unit))
    enter(model, np.zeros((2, 3)), 15, 2)
    assert set(results(model).values()) == {"Empty table"}


def test_labels_stay_text_and_values_are_cached():
    c = compare(["=1+1", "=1+1", "01"], ["http://x", "{=2}", "{=2}"])
    c.to_excel("live.xlsx")
    sheet = openpyxl.load_workbook("live.xlsx").active
    assert {
        (sheet[cell].value, sheet[cell].data_type) for cell in ("A15", "A16", "B14", "C14")
    } == {(label, "s") for label in ("=1+1", "01", "http://x", "{=2}")}
    assert openpyxl.load_workbook("live.xlsx", data_only=True).active["B4"].value == approx(c.vi)


@pytest.mark.parametrize(
    ("cells", "top", "left", "shape"),
    [("B2:F9", 2, 2, (8, 5)), ("$aa$12:Y10", 10, 25, (3, 3)), ("C3:C6", 3, 3, (4, 1))],
)
def test_one_cell_formulas(command, rng, cells, top, left, shape):
    formulas = command("formula", cells, "--json")
    model = ironcalc.create("sheet", "en", "UTC", "en")
    model.set_user_input(0, 1, 1, formulas["vi"])
    model.set_user_input(0, 2, 1, formulas["nvi"])
    counts = rng.integers(3, size=shape) * rng.integers(1, 99, size=shape)
    c = compare_table(counts)
    for table, values in ((counts, approx([c.vi, c.nvi])), (0 * counts, ["Empty table"] * 2)):
        enter(model, table, top, left)
        model.evaluate()
        assert [model.get_cell_value(0, row, 1) for row in (1, 2)] == values


@pytest.mark.parametrize(
    "text",
    [
        "40,0,3\n10,25,0\n",
        "40 0 3\n10 25 0\n",
        "u,v,w\n40,,3\n10,25,\n",
        "x,40,,3\ny,10,25,\n",
        ",u,v,w\nx,40,,3\ny,10,25,\n",
        "truth,0,1,2\n0,40,0,3\n1,10,25,0\n",
        "col_0,0,1,2\nrow_0,,,\n0,40,0,3\n1,10,25,0\n",
        "Cells by type\n\ntype;0;1;2;Total\nx;40;-;3;43\ny;10;25;;35\nTotal;50;25;3;78\n\nCounted twice\n",
        "Count of id,Column Labels,,,\nRow Labels,u,v,w,Grand Total\nx,40,,3,43\ny,10,25,,35\nGrand Total,50,25,3,78\n",
        "truth,u,v,w\n2,40,0,3\n5,10,25,0\n",
        "type,3,1,7\nx,40,0,3\ny,10,25,0\n",
        "dose,u,v,w\n5 mg,40,0,3\n10 mg,10,25,0\n",
        '"1" "2" "3"\n"7" 40 0 3\n"9" 10 25 0\n',
        ",u,v,w\nx,40,,3\ny,10,25,\n\nAccuracy,0.76\n",
        "Items,78\n,u,v,w\nx,40,,3\ny,10,25,\n",
    ],
)
def test_cross_tabulations_as_people_keep_them(command, text):
    Path("table.txt").write_text(text)
    result = command("compare", "--table", "table.txt", "--json")
    assert (result["vi"], result["n"]) == (compare_table(COUNTS).vi, 78)


@pytest.mark.parametrize("counts", [COUNTS, [[40, 10], [10, 40]]])
def test_our_own_workbook_reads_back(command, counts):
    compare_table(counts).to_excel("live.xlsx")
    assert command("compare", "--table", "live.xlsx", "--json")["vi"] == compare_table(counts).vi


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",u,v\nx,1,2\ny,two,3\n", "line 3, column 2"),
        (",u,v\nx,1,2\ny,4,3\nTotal,5,6\n", "not the sum"),
        ("w,2,5,9\nx,1,2,3\ny,4,0,6\n", "--header"),
        ("u,v,w\n2,10,2\n5,1,12\n", "--id"),
        (";u;v\nx;1.200;300\ny;150;2.400\n", "--decimal"),
    ],
)
def test_doubtful_cross_tabulations(command, text, cause):
    Path("table.csv").write_text(text)
    assert cause in command("compare", "--table", "table.csv", status=2)


def test_the_declared_totals_row_of_an_excel_table_is_left_out():
    """polars writes the formulas without their results, so that the row holds zeros."""
    frame = polars.DataFrame({"kind": list("ab") * 6, "x": [1.5 * i for i in range(1, 13)]})
    frame.write_excel("table.xlsx", column_totals=True, position="B3")
    assert list(read("table.xlsx").x) == frame["x"].to_list()
    assert len(read("table.xlsx", totals="keep")) == 13

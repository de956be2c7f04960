"""Clusterings as tools save them."""

import json
import os
import pickle
from concurrent.futures import Future
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from PIL import Image
from pytest import approx

import mutuo
from mutuo.io.formats import arrays

pytestmark = pytest.mark.usefixtures("directory")

RNG = np.random.default_rng(1)
A, B = RNG.integers(1, 5, size=(2, 60))
ITEMS = RNG.permutation(900)[:60] + 100
FOUND = pd.DataFrame({"mrn": ITEMS, "group": B}).sample(frac=1, random_state=0, ignore_index=True)
MEMBERS = {str(label): each.mrn.tolist() for label, each in FOUND.groupby("group")}
VI = approx(mutuo.vi(A, B))


def lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def compare_files(command, *files):
    result = command("compare", *files, "--json")
    return result["vi"], result["n"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.json", json.dumps(dict(FOUND.values.tolist()), indent=1)),
        ("b.json", json.dumps(MEMBERS)),
        ("b.json", json.dumps({"resolution": 1.5, "clusters": list(MEMBERS.values())})),
        ("b.jsonl", FOUND.to_json(orient="records", lines=True)),
        ("b.json", FOUND.to_json()),
        ("b.dat", "# a line per cluster\n" + lines(MEMBERS.values())),
        ("b.csv", lines(MEMBERS.values(), ",")),
        ("b.txt", lines([f"cluster {name}:", *each] for name, each in MEMBERS.items())),
        ("b.txt", lines(([f"c{name}", *each] for name, each in MEMBERS.items()), "\t")),
        ("b.txt", "\n".join(map(str, MEMBERS.values()))),
        ("b.csv", FOUND.to_csv()),
        ("b.csv", lines(FOUND.T.values, ",")),
    ],
)
def test_items_are_found_by_their_ids(command, name, text):
    pd.DataFrame({"mrn": ITEMS, "group": A}).to_csv("a.csv")
    Path(name).write_text(text)
    assert compare_files(command, "a.csv", name) == (VI, 60)


@pytest.mark.parametrize(
    "text",
    [
        lines([B], ","),
        lines([B]),
        str(B.tolist()),
        pd.Series(B).to_csv(index=False),
        pd.Series(B).sort_values().to_csv(),
        lines(np.flatnonzero(label == B) for label in set(B)),
        lines(np.flatnonzero(label == B) + 1 for label in set(B)),
    ],
)
def test_items_are_found_by_their_positions(command, text):
    pd.Series(A).to_csv("a.csv")
    Path("b.csv").write_text(text)
    assert compare_files(command, "a.csv", "b.csv") == (VI, 60)


def numbered(labels, start=0):
    return pd.DataFrame({"node": start + np.arange(60), "label": labels})


@pytest.mark.parametrize(
    ("a", "b", "cause", "remedy"),
    [
        (*(pd.Series(each - 1).to_csv(index=False) for each in (A, B)), "pandas", ["--header"]),
        (
            numbered(A).to_csv(index=False),
            numbered(B, 1).to_csv(index=False),
            "from 0",
            ["--id", "none"],
        ),
        (
            lines(A[:, None]),
            numbered(B)[::-1].to_csv(index=False),
            "out of order",
            ["--id", "node"],
        ),
        (
            lines(A[::-1, None]),
            numbered(B)[::-1].to_csv(index=False),
            "out of order",
            ["--id", "none"],
        ),
        (lines(A[:, None]), json.dumps(MEMBERS), "names its items", None),
        ("1 2 3 4\n4 5 6\n7 8\n", "1 2 3 4\n5 6 7 8\n", "repeats the id '4'", None),
    ],
)
def test_a_pairing_in_doubt_stops(command, a, b, cause, remedy):
    names = "a.csv", "b.json" if b.startswith("{") else "b.csv"
    for name, text in zip(names, (a, b), strict=True):
        Path(name).write_text(text)
    assert cause in command("compare", *names, status=2)
    assert not remedy or compare_files(command, *names, *remedy) == (VI, 60)


@pytest.mark.parametrize("labels", [[0, 0, 1, 1, 1, 2, 2], np.repeat([0, 1, 2], 20)])
def test_a_first_0_is_a_label_in_a_short_or_a_balanced_file(command, labels):
    np.savetxt("a.csv", labels, "%d")
    assert compare_files(command, "a.csv", "a.csv") == (0, len(labels))


def test_na_is_missing_among_cluster_numbers(command):
    Path("a.txt").write_text(lines(A[:, None]) + "NA\n")
    Path("b.txt").write_text(lines(B[:, None]) + "1\n")
    assert compare_files(command, "a.txt", "b.txt") == (VI, 60)


@pytest.mark.parametrize("save", ["to_csv", "to_excel"])
@pytest.mark.parametrize(
    ("names", "gap", "counted"),
    [(["left", "right"], "NA", 40), (["left", "right"], "", 60), (["EU", "AS"], "NA", 60)],
)
def test_na_is_missing_among_names_if_it_is_among_the_files_numbers(
    command, save, names, gap, counted
):
    mass = [*np.arange(59) / 7, gap]
    name = "a.csv" if save == "to_csv" else "a.xlsx"
    frame = pd.DataFrame({"a": A, "side": [*names, "NA"] * 20, "mass": mass})
    getattr(frame, save)(name, index=False)
    assert compare_files(command, name, "--columns", "a,side")[1] == counted


LONG = pd.DataFrame({"truth": A, "found": B}).value_counts().rename("Freq").reset_index()


@pytest.mark.parametrize(
    "text",
    [
        LONG.to_csv(index=False),
        LONG.to_csv(),
        LONG.rename(columns={"Freq": 0}).to_csv(index=False),
        LONG.assign(found=LONG.found.map("c{}".format)).to_csv(index=False, header=False),
    ],
)
def test_counts_with_a_row_for_each_cell(command, text):
    Path("t.csv").write_text(text)
    assert compare_files(command, "--table", "t.csv") == (VI, 60)


def test_counts_are_not_taken_for_something_else(command):
    LONG.to_csv("t.csv", index=False)
    assert "--table" in command("compare", "t.csv", status=2)
    LONG[1:].to_csv("t.csv", index=False, header=False)
    assert "--columns 0,1,2" in command("compare", "--table", "t.csv", status=2)
    assert (
        compare_files(command, "--table", "t.csv", "--columns", "0,1,2")[1] == LONG.Freq[1:].sum()
    )
    assert compare_files(command, "--table", "t.csv", "--id", "none")[1] == LONG[1:].values.sum()


@pytest.mark.parametrize("group_into_blocks", [False, True])
@pytest.mark.parametrize("name", ["b.png", "alpha.png", "b.tif", "planes.tif", "b.npy"])
def test_each_colour_is_a_label(command, monkeypatch, name, group_into_blocks):
    monkeypatch.setattr(arrays, "_SMALL", 0 if group_into_blocks else arrays._SMALL)
    palette = np.uint8([[0, 0, 0], [255, 0, 0], [0, 255, 0], [255, 255, 0], [0, 0, 255]])
    colours = palette[B.reshape(6, 10)]
    np.save("a.npy", A.reshape(6, 10))
    np.save("b.npy", colours)
    Image.fromarray(colours).save("b.png")
    Image.fromarray(colours).convert("RGBA").save("alpha.png")
    tifffile.imwrite("b.tif", colours, photometric="rgb")
    tifffile.imwrite(
        "planes.tif", np.moveaxis(colours, -1, 0), photometric="rgb", planarconfig="separate"
    )
    assert compare_files(command, "a.npy", name) == (VI, 60)


def test_hdf5_links_are_followed():
    with h5py.File("far.h5", "w") as file:
        file["group/labels"] = B
    with h5py.File("near.h5", "w") as file:
        file["labels"] = A
        file["soft"], file["loop"] = h5py.SoftLink("/labels"), h5py.SoftLink("/")
        file["broken"] = h5py.SoftLink("/nothing")
    assert list(mutuo.read("near.h5", labels=True)) == list(A)
    with h5py.File("near.h5", "a") as file:
        file["outside"] = h5py.ExternalLink("far.h5", "/group")
    for name, labels in (("soft", A), ("outside/labels", B), ("1", B)):
        assert list(mutuo.read(f"near.h5:{name}", labels=True)) == list(labels)


def test_a_zarr_groups_arrays_are_numbered_by_name():
    zarr.save_group("g.zarr", **{name: np.full(3, i) for i, name in enumerate("abcdefgh")})
    assert [mutuo.read(f"g.zarr:{i}", labels=True)[0] for i in range(8)] == list(range(8))


class ElsewhereExecutor:
    """Runs each task as a worker would that was started in another directory."""

    def submit(self, *task):
        sent, future, here = pickle.dumps(task), Future(), Path.cwd()
        os.chdir(here.parent)
        try:
            work, *arguments = pickle.loads(sent)
            future.set_result(work(*arguments))
        finally:
            os.chdir(here)
        return future


def test_relative_paths_reach_workers_in_other_directories(monkeypatch):
    monkeypatch.setattr(arrays, "_SMALL", 0)
    np.save("a.npy", A)
    zarr.save("b.zarr", B)
    stored = mutuo.read("a.npy", labels=True), zarr.open("b.zarr", mode="r")
    assert mutuo.vi(*stored, executor=ElsewhereExecutor()) == VI


def test_a_semicolon_in_one_label_does_not_make_a_list_of_members(command, directory):
    rows = [f"c{i},{'T; naive' if i == 2 else 'AB'[i % 2]},{i % 3}" for i in range(12)]
    (directory / "cells.csv").write_text("\n".join(["cell,truth,leiden", *rows]))
    assert command("compare", "cells.csv", "--columns", "truth,leiden", "--json")["n"] == 12


def test_a_long_form_with_both_margins_asks_about_its_totals(command):
    """As R writes `as.data.frame(addmargins(table))`."""
    counts = {"p": [5, 2, 9, 16], "q": [1, 7, 4, 12], "r": [3, 8, 6, 17], "Sum": [9, 17, 19, 45]}
    lines = [
        f"{row},{column},{count}"
        for column, values in counts.items()
        for row, count in zip(["x", "y", "z", "Sum"], values, strict=True)
    ]
    Path("long.csv").write_text("\n".join(["Var1,Var2,Freq", *lines]))
    assert "--totals drop" in command("compare", "--table", "long.csv", status=2)
    assert command("compare", "--table", "long.csv", "--totals", "drop", "--json")["n"] == 45

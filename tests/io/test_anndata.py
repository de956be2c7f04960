import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mutuo
from mutuo.io.features import open_anndata
from mutuo.io.formats import anndata as anndata_format
from mutuo.io.options import ReadOptions
from mutuo.runtime import memory

pytestmark = pytest.mark.usefixtures("directory")

COUNTS = np.random.default_rng(0).poisson(1, (30, 4)).astype(float)


def write_cells(name, convert=np.asarray):
    obs = pd.DataFrame({"kind": pd.Categorical(["a", "b"] * 15)}, [f"c{i}" for i in range(30)])
    cells = anndata.AnnData(convert(COUNTS), obs, pd.DataFrame(index=list("wxyz")))
    cells.raw = anndata.AnnData(convert(3 * COUNTS[:, :2]), obs, pd.DataFrame(index=["z", "w"]))
    cells.layers["double"] = convert(2 * COUNTS)
    cells.write_zarr(name) if name.endswith(".zarr") else cells.write_h5ad(name)


def read_genes(name, selector, layer=None, use_raw=False):
    columns = open_anndata(name, ReadOptions(sheet=layer), use_raw).chosen(selector)
    return np.column_stack([column.values for column in columns])


@pytest.mark.parametrize(
    ("name", "convert"),
    [("a.h5ad", np.asarray), ("a.h5ad", sparse.csc_array), ("a.zarr", sparse.csr_array)],
)
def test_each_matrix_and_the_annotations(monkeypatch, name, convert):
    monkeypatch.setattr(anndata_format, "_VALUES_PER_BLOCK", 50)
    write_cells(name, convert)
    assert mutuo.read(name).kind.to_dict() == {f"c{i}": "ab"[i % 2] for i in range(30)}
    assert np.array_equal(read_genes(name, "z,x"), COUNTS[:, [3, 1]])
    assert np.array_equal(read_genes(name, "y", layer="double"), 2 * COUNTS[:, [2]])
    assert np.array_equal(read_genes(name, "w", use_raw=True), 3 * COUNTS[:, [1]])


def test_other_elements_are_not_read():
    write_cells("a.h5ad")
    with h5py.File("a.h5ad", "a") as file:
        del file["layers/double"]
        file["layers"].create_dataset("vast", (30, 10**12), "f8", chunks=(1, 1000))
    assert list(mutuo.read("a.h5ad")) == ["kind"]
    assert np.array_equal(read_genes("a.h5ad", "w"), COUNTS[:, :1])


def test_a_matrix_that_does_not_fit_is_refused(command, monkeypatch):
    write_cells("a.h5ad")
    monkeypatch.setattr(memory, "_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_free_bytes", lambda: 1000)
    assert "Reading 4 genes of 30 cells" in command("matrix", "a.h5ad", status=2)


@pytest.mark.filterwarnings("ignore")
def test_the_layout_before_anndata_0_7():
    with h5py.File("old.h5ad", "w") as file:
        file["X"] = COUNTS
        file["obs"] = np.array([(f"c{i}", i % 2) for i in range(30)], [("index", "S4"), ("k", int)])
        file["var"] = np.array([(name,) for name in "wxyz"], [("index", "S1")])
        file["uns/k_categories"] = np.array([b"B", b"T"])
        file["raw.var"] = np.array([(name,) for name in "zyxw"], [("index", "S1")])
        raw, matrix = file.create_group("raw.X"), sparse.csr_matrix(2 * COUNTS)
        raw.attrs.update(h5sparse_format="csr", h5sparse_shape=matrix.shape)
        raw.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr)
    assert list(mutuo.read("old.h5ad").k) == ["B", "T"] * 15
    raw_gene = anndata_format.ExpressionMatrix("old.h5ad", None, True).read_genes([0])
    assert list(raw_gene.var_names) == ["z"]
    assert np.array_equal(raw_gene.X.toarray(), 2 * COUNTS[:, [0]])
    assert np.array_equal(read_genes("old.h5ad", "x"), COUNTS[:, [1]])

"""AnnData in .h5ad files and zarr stores. Only the requested elements and genes are read."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from mutuo.io.cells import make_array_columns
from mutuo.io.errors import translate_errors
from mutuo.io.options import ReadOptions, get_suffix
from mutuo.io.table import Role, SourceTable
from mutuo.runtime import progress
from mutuo.runtime.errors import InputError, import_extra, make_unknown_name_error
from mutuo.runtime.memory import require_memory
from mutuo.runtime.threads import split_range

_VALUES_PER_BLOCK = 1 << 22
_BYTES_PER_SPARSE_VALUE = 36  # a value and its index: as read, stacked and converted to CSC
_REMEDY = "Check that it is complete, and that anndata is as new as the version that wrote it"


def is_anndata(path: str) -> bool:
    is_store = get_suffix(path) == ".zarr" and all(Path(path, e).is_dir() for e in ("obs", "var"))
    return is_store or get_suffix(path) == ".h5ad"


def read_observations(path: str, options: ReadOptions) -> SourceTable:
    """Return `.obs`, with the cell names as ids."""
    with _open_root(path) as root:
        obs = _import_anndata().io.read_elem(root["obs"])
    id_name = "obs_names" if obs.index.name in (None, *obs) else obs.index.name
    columns = make_array_columns([(id_name, obs.index.to_series()), *obs.items()])
    return SourceTable(path, columns, options, roles={id_name: Role.ID})


class ExpressionMatrix:
    """X, a layer or `.raw`, left on disk."""

    def __init__(self, path: str, layer: str | None, use_raw: bool) -> None:
        self._path, self._key = path, "raw/X" if use_raw else f"layers/{layer}" if layer else "X"
        with _open_root(path) as root:
            self.layer_names, self.has_raw = sorted(root.get("layers", ())), "raw/X" in root
            if self._key not in root or (use_raw and layer):
                raise InputError(f"{path}: {self._describe_missing_matrix(layer, use_raw)}")
            anndata = _import_anndata()
            genes = anndata.io.read_elem(root["raw/var" if use_raw else "var"]).index
            self.gene_names: list[str] = list(anndata.utils.make_index_unique(genes))

    def read_genes(self, indices: Sequence[int]) -> Any:
        """Return an in-memory AnnData of these genes."""
        anndata = _import_anndata()
        with _open_root(self._path) as root:
            element = root[self._key]
            is_dense = hasattr(element, "dtype")
            matrix = element if is_dense else anndata.io.sparse_dataset(element)
            row_count, gene_count = matrix.shape
            value_count = row_count * gene_count if is_dense else element["data"].shape[0]
            value_bytes = 2 * matrix.dtype.itemsize if is_dense else _BYTES_PER_SPARSE_VALUE
            require_memory(
                value_bytes * value_count * len(indices) / gene_count,
                f"Reading {len(indices):,} genes of {row_count:,} cells from {self._path}",
                "choose fewer genes with --columns",
            )
            if getattr(matrix, "format", None) == "csc":
                values = matrix[:, np.array(indices)]
            else:
                spans = split_range(row_count, _VALUES_PER_BLOCK * row_count / max(value_count, 1))
                blocks = [matrix[span.start : span.stop][:, indices] for span in spans]
                values = np.vstack(blocks) if is_dense else sparse.vstack(blocks, format="csr")
            cells = anndata.AnnData(values)
        cells.var_names = [self.gene_names[index] for index in indices]
        return cells

    def _describe_missing_matrix(self, layer: str | None, use_raw: bool) -> str:
        if use_raw and layer:
            return "--layer and --use-raw each choose a matrix; give one of them."
        if use_raw:
            return "This AnnData has no .raw; leave out --use-raw, or choose a --layer."
        if layer and self.layer_names:
            return str(make_unknown_name_error("layer", layer, self.layer_names))
        if layer:
            return f"There is no layer {layer!r}, nor any other; leave it out to use X."
        return f"This AnnData has no X; choose one of its layers, {self.layer_names}."


def _import_anndata() -> Any:
    return import_extra("anndata", "cells")


@contextmanager
def _open_root(path: str) -> Iterator[Any]:
    _import_anndata()  # so that a missing extra is reported before any file is opened
    with progress.display.bar("reading"), translate_errors(path, "AnnData", _REMEDY):
        if Path(path).is_dir():
            yield import_extra("zarr", "cells").open_group(path, mode="r")
            return
        h5py = import_extra("h5py", "cells")
        with h5py.File(path, "r") as file:
            if isinstance(file["obs"], h5py.Group):
                yield file
            else:
                with h5py.File(io.BytesIO(), "w") as annotations:
                    yield _upgrade_layout(file, annotations)


def _upgrade_layout(file: Any, annotations: Any) -> dict[str, Any]:
    """Map a file from before anndata 0.7 to today's keys. The matrices stay on disk."""
    anndata, h5py = _import_anndata(), import_extra("h5py", "cells")
    root: dict[str, Any] = {"layers": list(file.get("layers", ()))}
    root |= {f"layers/{name}": file["layers"][name] for name in root["layers"]}
    for old_prefix, prefix in (("", ""), ("raw.", "raw/")):
        if f"{old_prefix}X" not in file and prefix:
            continue
        # Only `read_h5ad` decodes the old data frames, so give it a file that holds nothing else.
        with h5py.File(buffer := io.BytesIO(), "w") as stripped:
            for source, name in (("obs", "obs"), (f"{old_prefix}var", "var")):
                file.copy(source, stripped, name)
            if "uns" in file and not prefix:  # which holds the categories
                file.copy("uns", stripped)
        cells = anndata.read_h5ad(buffer)
        for key, frame in ((f"{prefix}obs", cells.obs), (f"{prefix}var", cells.var)):
            anndata.io.write_elem(annotations, name := key.replace("/", "."), frame)
            root[key] = annotations[name]
        if f"{old_prefix}X" in file:
            root[f"{prefix}X"] = file[f"{old_prefix}X"]
    return root

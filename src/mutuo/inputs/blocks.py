"""Dividing a table's columns into variables."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from mutuo.inputs.columns import Column, get_named_parts, is_pandas, to_array, to_columns
from mutuo.inputs.variables import Deferred, Variable, validate_columns
from mutuo.runtime.errors import InputError, check_count, make_unknown_name_error

Blocks = int | Iterable[int] | Mapping[Any, object]  # a size, sizes, or names to columns


def to_variables(
    data: Any, blocks: Blocks | None = None, names: Sequence[Hashable] | None = None
) -> list[Variable]:
    """One variable per block of columns. Without `blocks`, one per column or entry.

    `names` are for the columns of an array or a sparse matrix.
    """
    parts = get_named_parts(data)
    if sparse.issparse(data) or any(_is_sparse(values) for _, values in parts or ()):
        variables = (
            [_defer_if_sparse(*part) for part in parts] if parts else _split_sparse(data, names)
        )
        return variables if blocks is None else group_into_blocks(variables, blocks)
    if parts is not None:
        groups = [(name, _rename_single(to_columns(values, name), name)) for name, values in parts]
    elif isinstance(data, list) and data and isinstance(data[0], Column):
        groups = [
            (i if column.name is None else column.name, [column]) for i, column in enumerate(data)
        ]
    else:
        groups = _split_array(data, blocks, names)
    columns = validate_columns([column for _, members in groups for column in members])
    if blocks is not None:
        return [Variable(name, members) for name, members in _regroup(columns, blocks)]
    remaining = iter(columns)  # checking may have changed them, as when text holds dates
    return [Variable(name, list(islice(remaining, len(members)))) for name, members in groups]


def group_into_blocks(variables: list[Variable], blocks: Blocks) -> list[Variable]:
    """As `to_variables` groups columns, but without making any that are deferred."""
    return [
        Deferred(
            name,
            members[0].n,
            sum(member.width for member in members),
            partial(join_variables, name, members),
        )
        for name, members in _regroup(variables, blocks)
    ]


def join_variables(name: Hashable, members: list[Variable]) -> Variable:
    return Variable(name, [column for member in members for column in member.columns])


def _is_sparse(series: Any) -> bool:
    return is_pandas(series, "Series") and hasattr(series.dtype, "fill_value")


def _defer_if_sparse(name: Hashable, series: Any) -> Variable:
    make = partial(Variable.from_input, series, name)
    return Deferred(name, len(series), 1, make) if _is_sparse(series) else make()


def _split_sparse(data: Any, names: Sequence[Hashable] | None) -> list[Variable]:
    """A column is filled in only while it is being ranked."""
    matrix = sparse.csc_array(data)
    if not np.isfinite(matrix.data).all():
        raise InputError(
            "The sparse matrix holds NaN or infinities; replace them, or pass a dense array."
        )
    if not matrix.has_canonical_format:  # the arrays may be the user's own
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return [SparseColumn(name, matrix, i) for i, name in enumerate(names or range(matrix.shape[1]))]


class SparseColumn(Deferred):
    """One column of a CSC matrix without duplicate entries."""

    def __init__(self, name: Hashable, matrix: Any, index: int) -> None:
        self.name, self.n, self.width = name, matrix.shape[0], 1
        self._matrix, self._index = matrix, index

    def get_entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The stored rows, and their values."""
        stored = slice(*self._matrix.indptr[self._index : self._index + 2].tolist())
        return self._matrix.indices[stored], self._matrix.data[stored]

    @property
    def columns(self) -> list[Column]:
        return [Column(self.name, np.bincount(*self.get_entries(), self.n))]


def _split_array(
    data: Any, blocks: Blocks | None, names: Sequence[Hashable] | None
) -> list[tuple[Hashable, list[Column]]]:
    array = to_array(data, "data")
    if array.ndim == 3 and blocks is None:
        return [(i, to_columns(array[:, i], f"block {i}")) for i in range(array.shape[1])]
    if array.ndim == 3:
        raise InputError("An (N, F, d) array is F blocks already; leave out blocks.")
    columns = to_columns(array, "data")
    named = zip(names or range(len(columns)), columns, strict=True)
    return [(name, _rename_single([column], name)) for name, column in named]


def _rename_single(columns: list[Column], name: Hashable) -> list[Column]:
    return [columns[0].rename(name)] if len(columns) == 1 else columns


def _regroup[Named: (Column, Variable)](
    columns: list[Named], blocks: Blocks
) -> list[tuple[Hashable, list[Named]]]:
    if isinstance(blocks, Mapping):
        known = {column.name: column for column in reversed(columns)}

        def column(key: Hashable) -> Named:
            return known[key] if key in known else find_column(columns, key)

        groups = [(name, list(map(column, _to_key_list(keys)))) for name, keys in blocks.items()]
        for name in (name for name, members in groups if not members):
            raise InputError(f"{name} has no columns.")
        return groups
    if isinstance(blocks, str) or not isinstance(blocks, Iterable):
        check_count("blocks", blocks, 1)
        if len(columns) % blocks:
            raise InputError(f"{len(columns)} columns do not divide into blocks of {blocks}.")
        blocks = [blocks] * (len(columns) // blocks)
    sizes = list(blocks)
    for size in sizes:
        check_count("Each size in blocks", size, 1)
    if sum(sizes) != len(columns):
        raise InputError(f"blocks adds up to {sum(sizes)} columns, and there are {len(columns)}.")
    groups, start = [], 0
    for number, size in enumerate(sizes):
        members = columns[start : (start := start + size)]
        first, last = members[0].name, members[-1].name
        name = number if isinstance(first, Integral) else first if size == 1 else f"{first}..{last}"
        groups.append((name, members))
    return groups


def _to_key_list(keys: object) -> list[Hashable]:
    return [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)


def find_column[Named: (Column, Variable)](columns: list[Named], key: Hashable) -> Named:
    """The column or variable of this name or, failing that, at this position."""
    for column in columns:
        if column.name == key:
            return column
    if isinstance(key, Integral) and -len(columns) <= int(key) < len(columns):
        return columns[int(key)]
    raise make_unknown_name_error("column", key, [column.name for column in columns])


def split_named_columns(
    variables: list[Variable], data: Any, name: str, annotations: Mapping[Hashable, Any]
) -> tuple[list[Variable], Any]:
    """If `data` names variables or annotations: the other variables, and the columns named.

    Otherwise both are returned unchanged.
    """
    keys = [data] if isinstance(data, str | Integral) else data
    if not isinstance(keys, list | tuple) or not 0 < len(keys) <= len(variables) + len(annotations):
        return variables, data
    names = all(isinstance(key, str | Integral) for key in keys) and len(set(keys)) == len(keys)
    if not names or len(keys) == variables[0].n:
        return variables, data
    named = [_find_named(variables, key, annotations) for key in keys]
    rest = [variable for variable in variables if not any(variable is other for other in named)]
    if not rest:
        raise InputError(f"No column is left besides the {name}.")
    return rest, [column for variable in named for column in variable.columns]


def _find_named(
    variables: list[Variable], key: Hashable, annotations: Mapping[Hashable, Any]
) -> Variable:
    names = [variable.name for variable in variables]
    if key in annotations and key in names:
        raise InputError(
            f"{key!r} is both a gene and a column of .obs; pass its values, or rename one of them."
        )
    if key in annotations:
        return Variable(key, to_columns(annotations[key], key))
    if isinstance(key, str) and key not in names:
        raise make_unknown_name_error("column", key, [*annotations, *names])
    return find_column(variables, key)

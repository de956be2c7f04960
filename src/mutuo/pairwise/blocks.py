"""Variables prepared once, for all the pairs that they are in."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mutuo.estimators.column_batch import RankedColumns
from mutuo.estimators.conditional.conditioner import Conditioner
from mutuo.estimators.pair import Settings
from mutuo.estimators.paper import to_points
from mutuo.estimators.variable import Location, RankedVariable
from mutuo.inputs.columns import Column, merge_masks
from mutuo.inputs.values import get_values
from mutuo.inputs.variables import Variable
from mutuo.neighbors import Points
from mutuo.preprocessing.ranks import Ranks, rank_columns
from mutuo.preprocessing.sampling_design import SamplingDesign
from mutuo.preprocessing.standardization import Standardized, standardize_columns


class VariableBlock:
    """Some variables on the rows of a design. Each representation is computed on first use."""

    def __init__(self, variables: Sequence[Variable], design: SamplingDesign) -> None:
        """`variables` have all the rows, also those that the design leaves out."""
        self.design = design
        self.full_variables = [
            variable if type(variable) is Variable else Variable(variable.name, variable.columns)
            for variable in variables
        ]
        self.variables = (
            self.full_variables
            if design.rows is None
            else [variable.take(design.rows) for variable in self.full_variables]
        )
        self.widths = np.array([variable.width for variable in variables])
        self.offsets = self.widths.cumsum() - self.widths  # of each one's first column
        self._ranked: dict[int, RankedVariable] = {}
        self._conditioners: dict[tuple[int, Settings], Conditioner] = {}
        self._standardized: dict[int, tuple[Standardized, Points | None]] = {}

    @cached_property
    def columns(self) -> RankedColumns:
        columns = [column for variable in self.variables for column in variable.columns]
        return RankedColumns(rank_columns(columns), self.design)

    @cached_property
    def missing(self) -> list[np.ndarray | None]:
        return [variable.missing for variable in self.variables]

    @cached_property
    def has_missing_values(self) -> bool:
        return any(mask is not None for mask in self.missing)

    def select_variables(self, indexes: Sequence[int]) -> VariableBlock:
        """Some of the variables, which share `columns` with this block."""
        part = VariableBlock([self.full_variables[index] for index in indexes], self.design)
        part.columns, part.offsets = self.columns, self.offsets[indexes]
        return part

    def copy_variables(self) -> list[Variable]:
        """That share no array with the user. Plain numbers are views of `columns`."""
        values, rows = iter(self.columns.ranks.values), np.arange(self.design.row_count)

        def copy(column: Column, numbers: np.ndarray) -> Column:
            is_plain = column.labels is None and column.missing is None and not column.period
            return column.replace_values(numbers) if is_plain else column.take(rows)

        return [
            Variable(variable.name, [copy(column, next(values)) for column in variable.columns])
            for variable in self.variables
        ]

    def get_ranks(self, index: int) -> Ranks:
        start = self.offsets.item(index)
        return self.columns.ranks.select_columns(slice(start, start + self.widths.item(index)))

    def get_ranked(self, index: int) -> RankedVariable:
        """The variable has no missing values."""
        if index not in self._ranked:
            location = Location(self.columns, self.offsets[index] + np.arange(self.widths[index]))
            self._ranked[index] = RankedVariable(self.get_ranks(index), self.design, location)
        return self._ranked[index]

    def get_conditioner(self, index: int, settings: Settings) -> Conditioner:
        """The variable has no missing values. Only the last one is kept."""
        if (conditioner := self._conditioners.get((index, settings))) is None:
            conditioner = Conditioner(self.get_ranked(index), settings)
            self._conditioners = {(index, settings): conditioner}
        return conditioner

    def get_standardized(self, index: int, seed: int) -> tuple[Standardized, Points | None]:
        """The variable has no missing values."""
        if index not in self._standardized:
            columns = [get_values(column) for column in self.variables[index].columns]
            standardized = standardize_columns(columns, seed)
            self._standardized[index] = standardized, to_points(standardized)
        return self._standardized[index]


class Selection(NamedTuple):
    """One variable of a block for each pair."""

    block: VariableBlock
    indexes: np.ndarray

    def take(self, pairs: np.ndarray | slice) -> Selection:
        return Selection(self.block, self.indexes[pairs])

    @property
    def column_indexes(self) -> np.ndarray:
        """Of each variable's first column in `block.columns`."""
        return np.asarray(self.block.offsets[self.indexes])


def split_by_complete_rows(sides: list[Selection]) -> Iterator[tuple[np.ndarray, list[Selection]]]:
    """Sets of pairs that have the same complete rows, each with its sides on those rows alone."""
    if not any(side.block.has_missing_values for side in sides):
        yield np.arange(len(sides[0].indexes)), sides
        return
    masks: list[np.ndarray | None] = [None]
    mask_indexes, by_side = {b"": 0}, []
    for block, indexes in sides:
        by_variable = np.zeros(len(block.variables), np.intp)
        for index in set(indexes.tolist()):
            if (mask := block.missing[index]) is not None:
                by_variable[index] = mask_indexes.setdefault(mask.tobytes(), len(masks))
                if by_variable[index] == len(masks):
                    masks.append(mask)
        by_side.append(by_variable[indexes].tolist())
    pairs_by_masks: dict[tuple[int, ...], list[int]] = {}
    for pair, key in enumerate(zip(*by_side, strict=True)):
        pairs_by_masks.setdefault(key, []).append(pair)
    pairs_by_rows: dict[bytes, list[int]] = {}
    for key, members in pairs_by_masks.items():
        missing = merge_masks(masks[index] for index in key)
        packed = b"" if missing is None else np.packbits(missing).tobytes()
        pairs_by_rows.setdefault(packed, []).extend(members)
    design = sides[0].block.design
    for packed, members in pairs_by_rows.items():
        pairs = np.sort(members)
        parts = [side.take(pairs) for side in sides]
        if packed:
            missing = np.unpackbits(np.frombuffer(packed, np.uint8), count=design.row_count)
            parts = _take_rows(parts, design.take_rows(np.flatnonzero(missing == 0)))
        yield pairs, parts


def _take_rows(sides: list[Selection], design: SamplingDesign) -> list[Selection]:
    """One block of the sides' variables, on the rows of `design`."""
    variables: dict[Variable, int] = {}
    indexes = [
        [
            variables.setdefault(block.full_variables[index], len(variables))
            for index in own.tolist()
        ]
        for block, own in sides
    ]
    block = VariableBlock(list(variables), design)
    return [Selection(block, np.array(index_list)) for index_list in indexes]

"""Making the pairs that share one condition, with each regression done once."""

from functools import cached_property

import numpy as np

from mutuo.estimators.codes import is_unordered
from mutuo.estimators.conditional.condition import Condition
from mutuo.estimators.conditional.pair import ConditionalPair
from mutuo.estimators.conditional.residuals import Residuals
from mutuo.estimators.pair import Settings, VariablePair
from mutuo.estimators.polynomials import BASIS_SIZE
from mutuo.estimators.variable import RankedVariable
from mutuo.preprocessing.ranks import UNDECLARED

_MAX_UNREDUCED_COLUMNS, _MAX_CODE_COLUMNS = 2, 8
_MAX_CACHED_VALUES = 1e7  # in the residuals of one condition


class Conditioner:
    def __init__(self, variable: RankedVariable, settings: Settings) -> None:
        self.settings, self._rows = settings, None
        self.condition = Condition(
            variable.decode_one_hot(), settings.seed, settings.method == "gaussian"
        )
        classes = self.condition.classes
        if classes is not None and (self.condition.class_sizes == 1).any():
            # A row that is alone in its class has no residual.
            self._rows = np.flatnonzero(self.condition.class_sizes[classes] > 1)
            if len(self._rows) > settings.k:
                part = variable.take_rows(self._rows, variable.design.take_rows(self._rows))
                self._inner = Conditioner(part, settings)
        self._restricted: dict[RankedVariable, RankedVariable] = {}  # the last pair, on `_rows`
        self._recoded: dict[tuple[int, ...], Conditioner] = {}
        self._residuals: dict[RankedVariable, Residuals] = {}
        self._cached_value_count = 0
        self.shared: dict[object, object] = {}  # results that do not depend on the pair

    @cached_property
    def _possible_codes(self) -> list[tuple[int, RankedVariable]]:
        """The columns of repeated numbers, which a smooth regression misses if they are codes."""
        variable = self.condition.variable
        if self.condition.is_linear or self.condition.is_discrete:
            return []
        counts, kinds = variable.ranks.level_counts, variable.ranks.statistics["kind"]
        is_repeated = (
            (kinds == UNDECLARED) & (counts > BASIS_SIZE) & (counts <= variable.row_count / 2)
        )
        columns = np.flatnonzero(is_repeated)[:_MAX_CODE_COLUMNS].tolist()
        return [(column, variable.select_columns([column])) for column in columns]

    @cached_property
    def is_reduced(self) -> bool:
        """Whether each pair replaces the condition by a few functions of it."""
        condition = self.condition
        return not condition.is_discrete and (
            condition.classes is not None or len(condition.variable.scores) > _MAX_UNREDUCED_COLUMNS
        )

    @property
    def uses_all_rows(self) -> bool:
        """Whether pairs are conditional, and on the rows of the design."""
        return self._rows is None and self.condition.variable.column_count > 0

    def get_residuals(self, variable: RankedVariable) -> Residuals:
        if (residuals := self._residuals.get(variable)) is None:
            residuals = Residuals(variable, self.condition)
            if self._cached_value_count > _MAX_CACHED_VALUES:
                self._residuals, self._cached_value_count = {}, 0
            self._residuals[variable] = residuals
            self._cached_value_count += residuals.value_count
        return residuals

    def get_batch_side(self, variable: RankedVariable) -> Residuals | None:
        """The residuals of one column, if its pairs can be part of a `ConditionalBatch`."""
        if self.is_reduced or not self.uses_all_rows or not variable.is_numeric:
            return None
        if self._find_codes(variable):
            return None
        residuals = self.get_residuals(variable)
        return residuals if len(residuals.features) == 1 else None

    def _find_codes(self, *sides: RankedVariable) -> tuple[int, ...]:
        return tuple(
            column
            for column, variable in self._possible_codes
            if any(is_unordered(variable, side, 0) for side in sides)
        )

    def make_pair(self, x: RankedVariable, y: RankedVariable) -> ConditionalPair | VariablePair:
        """An unconditional pair if the condition is constant, or leaves nothing to estimate."""
        if not self.condition.variable.column_count:
            return VariablePair.from_variables(x, y, self.settings)
        if codes := self._find_codes(x, y):
            if codes not in self._recoded:
                variable = self.condition.variable.to_nominal(codes)
                self._recoded[codes] = Conditioner(variable, self.settings)
            return self._recoded[codes].make_pair(x, y)
        if self._rows is not None:
            if len(self._rows) <= self.settings.k:
                return VariablePair.from_variables(x, y.select_columns([]), self.settings)
            design, kept = self._inner.condition.variable.design, self._restricted
            self._restricted = {
                side: kept.get(side) or side.take_rows(self._rows, design) for side in (x, y)
            }
            return self._inner.make_pair(self._restricted[x], self._restricted[y])
        x, y = (y, x) if x.sort_key < y.sort_key else (x, y)
        a, b = self.get_residuals(x), self.get_residuals(y)
        if not (len(a.features) and len(b.features)):
            return VariablePair.from_variables(x, y.select_columns([]), self.settings)
        return ConditionalPair(a, b, self)

    def take_rows(self, rows: np.ndarray) -> Conditioner:
        variable = self.condition.variable
        return Conditioner(variable.take_rows(rows, variable.design.take_rows(rows)), self.settings)

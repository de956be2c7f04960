"""Computing something for many objects at once, with the same bits as for each one alone."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self, overload

import numpy as np

_FIRST = np.zeros(1, np.intp)


class Stack(NamedTuple):
    """Arrays of one shape. Item i is values[indexes[i]]."""

    values: np.ndarray
    indexes: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Sequence[np.ndarray]) -> Stack:
        """An array that recurs is stored once, and a single one is not copied."""
        if len(arrays) == 1:
            return cls.from_array(arrays[0])
        distinct = {id(array): array for array in arrays}
        index_by_id = dict(zip(distinct, range(len(distinct)), strict=True))
        indexes = np.array([index_by_id[id(array)] for array in arrays])
        return cls(np.array(list(distinct.values())), indexes)

    @classmethod
    def from_array(cls, array: np.ndarray) -> Stack:
        return cls(np.ascontiguousarray(array)[None], _FIRST)

    def take(self, items: slice | np.ndarray) -> Stack:
        return Stack(self.values, self.indexes[items])


def map_groups[Result](
    compute: Callable[..., Iterable[Result]], keys: Sequence[Hashable], *arguments: Sequence[Any]
) -> list[Result]:
    """Call `compute` once for each distinct key, with the items of `arguments` that have it.

    Returns its results in the order of the items.
    """
    indexes_by_key: dict[Hashable, list[int]] = {}
    for index, key in enumerate(keys):
        indexes_by_key.setdefault(key, []).append(index)
    if len(indexes_by_key) == 1:
        return list(compute(*arguments))
    results: dict[int, Result] = {}
    for indexes in indexes_by_key.values():
        group = ([items[index] for index in indexes] for items in arguments)
        results.update(zip(indexes, compute(*group), strict=True))
    return [results[index] for index in range(len(keys))]


class batched_property[Value]:
    """A cached property whose function takes a list of instances, and returns a value for each."""

    def __init__(self, compute: Callable[[Sequence[Any]], Iterable[Value]]) -> None:
        self._compute = compute

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Value: ...
    def __get__(self, instance: object, owner: type) -> Self | Value:
        return self if instance is None else self.get_all([instance])[0]

    def get_all(self, instances: Sequence[object]) -> list[Value]:
        """Compute the missing values in one call."""
        if pending := [instance for instance in instances if self._name not in vars(instance)]:
            for instance, value in zip(pending, self._compute(pending), strict=True):
                vars(instance)[self._name] = value
        return [vars(instance)[self._name] for instance in instances]

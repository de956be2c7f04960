"""How kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, NoReturn, cast

import numba
from numba.core import event
from numba.core.types import unliteral

from mutuo.runtime import progress
from mutuo.runtime.errors import InputError
from mutuo.runtime.jit_cache import KernelCache
from mutuo.runtime.jit_pipeline import HelperCompiler, KernelCompiler

# Kernels allocate nothing, so they need no reference counts, on which threads would contend.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel[Function: Callable[..., object]](function: Function, **options: Any) -> Function:
    """Compile on first use, release the GIL, and cache the machine code if possible."""
    if getattr(numba.config, "DISABLE_JIT", False):
        return cast(Function, wraps(function)(lambda *_, **__: _refuse_interpreted_call()))
    compiled = numba.njit(
        function, nogil=True, pipeline_class=KernelCompiler, **_OPTIONS, **options
    )
    with suppress(RuntimeError):  # no cache directory is writable
        compiled._cache = KernelCache(function)
    return cast(Function, _ignore_literals(compiled))


def _ignore_literals(dispatcher: Any) -> Any:
    """numba would compile a callee once more for each constant that it is called with."""
    if get_template := getattr(dispatcher, "get_call_template", None):
        dispatcher.get_call_template = lambda types, keywords: get_template(
            tuple(map(unliteral, types)), keywords
        )
    return dispatcher


def _refuse_interpreted_call() -> NoReturn:
    raise InputError(
        "NUMBA_DISABLE_JIT is set, and mutuo's kernels use vector instructions that only run "
        "compiled; unset NUMBA_DISABLE_JIT."
    )


def reduction_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """A kernel whose sums may be split across vector lanes, in an order fixed when it compiles.

    It is inlined, and so must be any kernel between it and Python. Otherwise a fresh caller runs
    the callee's own machine code and a cached caller its reoptimized copy, with other last bits.
    """
    return kernel(function, fastmath={"reassoc", "nsz"}, forceinline=True)


def helper_kernel[Function: Callable[..., object]](function: Function, **options: Any) -> Function:
    """A function that only kernels call. It is compiled as a part of each of them."""
    options |= {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": HelperCompiler}
    return cast(Function, _ignore_literals(numba.njit(function, **options)))


def inline_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """A helper that is always inlined."""
    return helper_kernel(function, forceinline=True)


class _CompileListener(event.Listener):
    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback = callback

    def on_start(self, event: object) -> None:
        self._callback()

    def on_end(self, event: object) -> None:
        pass


event.register("numba:compile", _CompileListener(progress.display.compiling))

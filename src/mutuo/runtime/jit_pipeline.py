"""numba's compiler, without the work that kernels do not need.

numba optimizes every function twice and emits its machine code, and then does so again within each
caller. That is a third of a first run's time. The methods overridden here are numba's private ones;
if it stops calling them, kernels are compiled as usual.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the code. `_optimize_final_module` repeats every other pass."""
        module.data_layout = self._codegen._data_layout
        manager = llvm.create_new_module_pass_manager()
        manager.add_sroa_pass()
        manager.add_simplify_cfg_pass()
        manager.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        """Without the first round, which serves to remove reference counts."""
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """Keep the functions for linking into callers, and delete them from what is emitted."""
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "internal"),
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage
        manager = llvm.create_new_module_pass_manager()
        manager.add_global_dead_code_eliminate_pass()
        manager.run(self._final_module, self._codegen._pass_builder())


class KernelCompiler(Compiler):
    library_class: type[JITCodeLibrary] = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(function)


class HelperCompiler(KernelCompiler):
    """For a function that only kernels call, and that has no machine code of its own."""

    library_class = _HelperLibrary

"""How compiled code is optimised and linked, so that each piece of it is worked on once.

Left to itself, Numba optimises every function and generates its machine code, and then does both
again for a copy of it in each caller. Here a step is optimised only as a part of the kernel that
holds it. A kernel that another calls is not copied at all. This needs Numba's private classes. With
`lowering`, it halves the time to compile.
"""

from importlib import import_module
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering

from linalg_pca.runtime.lowering import LeanLower


class KernelName(NamedTuple):
    module: str
    function: str
    signature: Any


#: The kernel that each library of machine code belongs to.
kernel_of: WeakKeyDictionary[Any, KernelName] = WeakKeyDictionary()


def load_kernels(names: list[KernelName]) -> None:
    for module, function, signature in names:
        getattr(import_module(module), function).compile(signature)


class _Library(JITCodeLibrary):
    """`callees` lists the kernels that this code calls, which must be loaded before it."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.callees: list[KernelName] = []

    def add_linking_library(self, library: Any) -> None:
        if library in kernel_of:
            self.callees.append(kernel_of[library])
            return
        self.callees += getattr(library, "callees", [])
        super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _StepLibrary(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        module = self._final_module
        for function in module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:  # A step, which nothing else calls.
                function.linkage = "internal"
        passes, builder = self._codegen._module_pass_manager(loop_vectorize=False)
        passes.run(module, builder)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "linalg_pca_lowering"
    lowering_class = LeanLower

    def run_pass(self, state: Any) -> bool:
        is_step = state.flags.no_cpython_wrapper
        state.flags.no_compile = is_step
        library_class = _StepLibrary if is_step else _KernelLibrary
        state.library = library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        # Numba numbers functions as it meets them. A symbol must be the same in every process.
        state.func_ir.func_id.unique_id = 0
        return bool(super().run_pass(state))


#: These passes serve closures, `with` blocks, array expressions and Numba's own inlining.
_UNNEEDED_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "inline_inlinables",
    "literal_unroll",
    "LiteralPropagation",
    "inline_overloads",
    "nopython_rewrites",
}


class Pipeline(CompilerBase):
    """Numba's own passes, less those for features that kernels do not use, with our lowering."""

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if kind is NativeLowering else kind, description)
            for kind, description in pipeline.passes
            if kind.name() not in _UNNEEDED_PASSES
        ]
        pipeline.finalize()
        return [pipeline]

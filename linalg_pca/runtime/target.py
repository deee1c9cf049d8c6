"""The processor that kernels are compiled for."""

import platform

from numba.core.registry import cpu_target

#: The platform, the processor's name and its features, after NUMBA_CPU_NAME and its kin.
TRIPLE, CPU_NAME, FEATURES = cpu_target.target_context.codegen().magic_tuple()
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
#: The float64 lanes of a register. LLVM makes the 4 from two registers where it must, as on ARM.
W = 8 if "+avx512f" in FEATURES.split(",") else 4

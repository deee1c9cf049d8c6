"""The processor that kernels are compiled for."""

import platform
from typing import NamedTuple

from numba.core.registry import cpu_target


class Target(NamedTuple):
    """In LLVM's words: the platform, the processor's name, and features such as "+avx2"."""

    triple: str
    cpu: str
    features: str


#: The standard levels of x86-64 that a wheel is built for, and the features that each adds.
LEVELS = {
    "x86-64-v3": "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe",
    "x86-64-v4": "+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl",
}

#: This machine, unless NUMBA_CPU_NAME and NUMBA_CPU_FEATURES say otherwise.
TARGET = Target(*cpu_target.target_context.codegen().magic_tuple())
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def _has(features: str) -> bool:
    return set(features.split(",")) <= set(TARGET.features.split(","))


#: The float64 lanes of a register. LLVM makes the 4 from two registers where it must, as on ARM.
W = 8 if _has("+avx512f") else 4
# Python lays arrays out for W lanes, so only the level with that many will do.
_LEVEL = "x86-64-v4" if W == 8 else "x86-64-v3"
#: The standard level whose kernels this machine can run in place of its own, if there is one.
PORTABLE_TARGETS = [Target(TARGET.triple, _LEVEL, LEVELS[_LEVEL])] if _has(LEVELS[_LEVEL]) else []

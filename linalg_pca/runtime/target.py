"""The processor that kernels are compiled for."""

import platform
import re
from typing import NamedTuple

from numba.core.registry import cpu_target


class Target(NamedTuple):
    """In LLVM's words: the processor's name, and features such as "+avx2"."""

    cpu: str
    features: str


_V2 = "+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3"
_V3 = f"{_V2},+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"
_V4 = f"{_V3},+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"
#: The levels of x86-64 that a wheel is built for, and all the features that each needs. The last is
#: named after the first processor with VNNI, which adds products of int16 in one instruction.
LEVELS = {"x86-64-v3": _V3, "x86-64-v4": _V4, "cascadelake": f"{_V4},+avx512vnni"}


def platform_of(triple: str) -> str:
    """Return LLVM's name of a platform, without the parts that do not affect machine code.

    Those are the vendor, which differs between pip's LLVM and conda's, and the system's release.

    >>> platform_of("x86_64-conda-linux-gnu"), platform_of("arm64-apple-darwin24.1.0")
    ('x86_64-linux-gnu', 'arm64-darwin')
    """
    architecture, _, system = triple.split("-", maxsplit=2)
    return f"{architecture}-{re.sub(r'[0-9.]+$', '', system)}"


_triple, _cpu, _features = cpu_target.target_context.codegen().magic_tuple()
PLATFORM = platform_of(_triple)
#: This machine, unless NUMBA_CPU_NAME and NUMBA_CPU_FEATURES say otherwise.
TARGET = Target(_cpu, _features)
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def _has(features: str) -> bool:
    return set(features.split(",")) <= set(TARGET.features.split(","))


#: The float64 lanes of a register. LLVM makes the 4 from two registers where it must, as on ARM.
W = 8 if _has("+avx512f") else 4
#: Whether int16 is multiplied at twice the speed of float32. ARM has no instruction like pmaddwd.
HAS_FAST_INT16 = IS_X86
# Python lays arrays out for W lanes, so only a level with that many will do.
_LEVEL = "x86-64-v3" if W == 4 else "cascadelake" if _has("+avx512vnni") else "x86-64-v4"
#: The standard level whose kernels this machine can run in place of its own, if there is one.
PORTABLE_TARGETS = [Target(_LEVEL, LEVELS[_LEVEL])] if _has(LEVELS[_LEVEL]) else []

"""Compiling hot loops."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile on first use, keep the machine code on disk, and release the GIL while it runs."""
    return cast(Callable[Arguments, Result], numba.njit(cache=True, nogil=True, error_model="numpy")(function))

"""Compiling hot loops."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import caching


class _ReadOnly(caching.InTreeCacheLocator):  # type: ignore[misc]
    """numba passes over a cache that it cannot write to, such as the one built into our image."""

    def ensure_cache_path(self) -> None:
        if not any(Path(self.get_cache_path()).glob("*.nbi")):
            raise FileNotFoundError


class _Store(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        _ReadOnly,
        caching.UserWideCacheLocator,
    )


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Store

    def save_overload(self, *arguments: Any) -> None:
        caching._cache_log("[cache] compiled %s", self._name)
        with suppress(OSError):
            super().save_overload(*arguments)


def kernel[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile on first use, keep the machine code on disk, and release the GIL while it runs."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = _Cache(function)
    return cast(Callable[Arguments, Result], compiled)

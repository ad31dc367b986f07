"""Numba compilation that waits for the first call.

Importing Numba costs half a second and 100 MB, which a service that only takes reports is spared.
"""

import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from pickle import UnpicklingError
from shutil import rmtree
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


@cache
def _make_callable_from_loops(function: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(function)


def compiled(*helpers: Callable[..., Any]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Compile a loop together with the plain functions that it calls, named as `helpers`."""

    def decorate(loop: Callable[P, R]) -> Callable[P, R]:
        @cache
        def machine_code() -> Callable[P, R]:
            os.environ["NUMBA_CACHE_DIR"] = str(folder := _cache_folder(loop, *helpers))
            import numba

            numba.config.reload_config()  # type: ignore[no-untyped-call]
            for helper in helpers:
                _make_callable_from_loops(helper)
            jit = numba.njit(cache=os.access(folder, os.W_OK), nogil=True, error_model="numpy")
            function: Callable[P, R] = jit(loop)
            return function

        @wraps(loop)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            try:
                return machine_code()(*args, **kwargs)
            except (EOFError, UnpicklingError):  # A power cut has left a cached file short.
                rmtree(_cache_folder(loop, *helpers), ignore_errors=True)
                return machine_code()(*args, **kwargs)

        return call

    return decorate


def _cache_folder(*functions: Callable[..., Any]) -> Path:
    """Numba's cache watches the loop's own file only, and would outlive an edited helper."""
    sources = b"".join(Path(inspect.getfile(function)).read_bytes() for function in functions)
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    folder = home / "gainkeeper" / hashlib.sha256(sources).hexdigest()[:16]
    with suppress(OSError):  # Then each process compiles for itself.
        folder.mkdir(parents=True, exist_ok=True)
    return folder

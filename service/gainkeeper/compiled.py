"""Numba compilation that waits for the first call.

Importing Numba costs half a second and 100 MB, which a service that only takes reports is spared.
"""

import hashlib
import inspect
import os
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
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
            import numba.np.linalg

            # Only to see that SciPy's BLAS is there, Numba would load 16 MB that no loop uses.
            vars(numba.np.linalg)["ensure_blas"] = lambda: None
            for helper in helpers:
                _make_callable_from_loops(helper)
            # Numba's cache watches the loop's own file only, and would outlive an edited helper.
            sources = b"".join(Path(inspect.getfile(f)).read_bytes() for f in (loop, *helpers))
            home = os.environ.get("XDG_CACHE_HOME", "~/.cache")
            folder = Path(home, "gainkeeper", hashlib.sha256(sources).hexdigest()[:16])
            vars(numba.config)["CACHE_DIR"] = str(folder.expanduser())
            function: Callable[P, R] = numba.njit(cache=True, nogil=True, error_model="numpy")(loop)
            return function

        @wraps(loop)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return machine_code()(*args, **kwargs)

        return call

    return decorate

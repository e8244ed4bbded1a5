"""How kernels are compiled and cached."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable
from numpy.typing import NDArray

from vedette.cache import cache_folder

Bytes: TypeAlias = NDArray[np.uint8]
Numbers: TypeAlias = NDArray[np.int64]
Record: TypeAlias = Any  # one element of a structured array, its fields read as attributes
Records: TypeAlias = Any  # a structured array
Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime, passing or slicing an array counts no references: several times faster.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


# Numba itself notices a change neither in a callee's source nor in this flag.
CACHE_FOLDER = cache_folder(
    "kernels", Path(__file__).parent, f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode()
)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: object, target_context: object) -> object:
        # Numba would first import its whole compiler, which is a third of a short run. Code that
        # does not use its runtime needs none of that, and compiling imports it anyway.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)
        return None


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the interpreter lock."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    if CACHE_FOLDER:
        # A cache picks its place when it is made; other users of Numba keep theirs.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_FOLDER)
        try:
            compiled._cache = _QuickCache(function)
        finally:
            numba.config.CACHE_DIR = theirs
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Let kernels call a function. It is compiled once, not for each constant, and then inlined."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def slicer(function: Function) -> Function:
    """A step that returns part of a view. Without the runtime, only inlined code may do that."""
    return cast(Function, numba.njit(inline="always")(function))


def layout(**fields: str | np.dtype[np.void]) -> np.dtype[np.void]:
    """A record type. Keep integers signed: Numba turns int64 + uint64 into a float."""
    return np.dtype(list(fields.items()), align=True)


@contextmanager
def announcing_compilation(announce: Callable[[str], None]) -> Iterator[None]:
    """Call `announce` once if a kernel is not in the cache and has to be compiled."""
    kept = "This happens once" if CACHE_FOLDER else "Set VEDETTE_CACHE_DIR to keep the result"
    unsaid = [f"Compiling the packet decoder, which takes under a minute. {kept}."]

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if unsaid:
                announce(unsaid.pop())

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield

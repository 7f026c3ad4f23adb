"""The one way that echotrack compiles a function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on the first call, release the GIL, divide as NumPy does, and keep the machine code on disk.

    `options` go to `numba.njit`, as in `@kernel(inline="always")`.
    """

    def compile_lazily(function: Function) -> Function:
        dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # Numba found no writable folder, so each process compiles for itself.
            dispatcher.enable_caching()
        return cast(Function, dispatcher)

    return compile_lazily(function) if function else compile_lazily


# Fused multiply-adds and reordered sums only: NaN and infinity keep their meaning.
arithmetic = kernel(fastmath={"contract", "reassoc"}, no_cfunc_wrapper=True)
inlined = kernel(fastmath={"contract", "reassoc"}, no_cfunc_wrapper=True, no_cpython_wrapper=True, forceinline=True)


@contextmanager
def on_first_compilation(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once if anything in the block has to be compiled, which loading from the cache does not."""

    class FirstStart(event.Listener):
        started = False

        def on_start(self, _: object) -> None:
            if not self.started:
                self.started = True
                notify()

        def on_end(self, _: object) -> None: ...

    with event.install_listener("numba:compile", FirstStart()):
        yield

"""Makes the imports of a command that holds a daemon cost less time and memory."""

import contextlib
import gc
import linecache
from collections.abc import Iterator


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    gc.disable()  # what they make is there to stay, so no collection need look at it, now or later
    try:
        yield
    finally:
        linecache.clearcache()  # attrs keeps there the source that it writes for each LSP class
        gc.freeze()
        gc.enable()

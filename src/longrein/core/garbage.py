"""When Longrein's own processes look for cycles. A program that only imports it keeps its own settings."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# New objects between two looks. At Python's own setting, looking slows a busy supervisor and a page of 10,000 tasks.
GC_EVERY = 10_000


@contextmanager
def loading() -> Iterator[None]:
    """Importing makes many objects and no garbage, so collecting meanwhile, or among them later, is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(GC_EVERY)
        gc.enable()

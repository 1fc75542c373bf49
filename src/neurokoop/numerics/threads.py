"""How many threads the linear algebra takes."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any


def blas_threads(count: int | None) -> AbstractContextManager:
    """Within the block; ``None`` leaves them as they are."""
    return _pools().limit(limits=count)


@cache
def _pools() -> Any:
    # SciPy brings a BLAS of its own, which is found only once it is loaded.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

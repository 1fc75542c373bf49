"""How many threads the arithmetic takes."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_PER_THREAD = 8


def blas_threads(count: int | None) -> AbstractContextManager:
    """Within the block; ``None`` leaves them as they are."""
    return _pools("scipy.linalg" in sys.modules).limit(limits=count)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """``map``, for work that BLAS cannot share out. It takes the threads that BLAS would."""
    pools, items = _pools("scipy.linalg" in sys.modules), iter(items)
    count = min((each["num_threads"] for each in pools.info()), default=1)
    while batch := list(islice(items, _QUEUED_PER_THREAD * count)):
        if 1 in (count, len(batch)):
            yield from map(work, batch)
            continue
        with pools.limit(limits=1), ThreadPoolExecutor(count) as threads:
            results = list(threads.map(work, batch))
        yield from results


@cache
def _pools(with_scipy: bool) -> Any:
    """SciPy brings a BLAS of its own, which is found only once it is loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")

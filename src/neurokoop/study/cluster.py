"""A study's jobs on Dask distributed."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from .. import progress
from ..extras import needing_extra
from ..io.provenance import software_digest, versions
from .workers import Job

with needing_extra("cluster", "a Dask scheduler"):
    import distributed

_CONNECTING_S = 10
_QUEUED_PER_THREAD = 4


@dataclass(frozen=True)
class Cluster:
    client: Any

    def each(self, jobs: Sequence[Job]) -> Iterator[Any]:
        """The results in order. Few jobs are out at a time, so that results do not pile up.

        Each job carries its own arguments, so Dask can give a lost worker's to another.
        """
        waiting, out = iter(jobs), deque[Any]()
        try:
            for done in range(len(jobs)):
                if not done % _QUEUED_PER_THREAD:
                    most = _QUEUED_PER_THREAD * self._threads()
                for job in islice(waiting, max(most - len(out), 0)):
                    checked = _Checked(job, software_digest(), versions())
                    out.append(self.client.submit(checked, pure=False))
                yield out.popleft().result()
        except (CancelledError, distributed.KilledWorker, ConnectionError) as error:
            raise ConnectionError(
                f"the cluster failed ({error}): run the same command again, and it will go on "
                "from here"
            ) from None

    def _threads(self) -> int:
        """A queue may be slow to grant the first worker, or to replace the last."""
        while not (threads := sum(self.client.nthreads().values())):
            progress.announce("Waiting for a worker", 0)
            self.client.wait_for_workers(1)
            progress.announce("Waiting for a worker", 1)
        return threads


@dataclass(frozen=True)
class _Checked:
    job: Job
    digest: str
    versions: dict[str, str]

    def __call__(self) -> Any:
        if self.digest != software_digest():
            raise ValueError(
                f"a worker has other software ({versions()}) than this machine "
                f"({self.versions}): start the workers from the same environment"
            )
        return self.job()


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        client = distributed.Client(address, timeout=_CONNECTING_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"no Dask scheduler answers at {address} ({error}): start one, or check the address"
        ) from None
    with client:
        yield Cluster(client)

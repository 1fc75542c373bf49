"""What to install when an optional package is missing."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import requires


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the imports of an extra's packages: a failure says how to install them."""
    try:
        yield
    except ImportError as error:
        # Never "neurokoop[extra]": an index may hold someone else's package of that name.
        packages = " ".join(f'"{package}"' for package in _packages_of(extra))
        raise ValueError(
            f"{purpose} needs the optional extra {extra} ({error}): run pip install {packages}"
        ) from None


def _packages_of(extra: str) -> list[str]:
    declared = (requirement.partition(";") for requirement in requires("neurokoop") or ())
    return [package for package, _, marker in declared if f"extra == '{extra}'" in marker]

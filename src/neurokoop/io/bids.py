"""BIDS file names, the inheritance of sidecars, and the datasets that a derivative came from."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

RUN_ENTITIES = ("sub", "ses", "task", "acq", "ce", "dir", "run")
"""These tell acquisitions apart. The others tell apart versions of one acquisition."""

_NAME = re.compile(r"((?:[a-z]+-[^_.]+_)*)([A-Za-z0-9]+)(\..+)")


@dataclass(frozen=True)
class BidsFile:
    path: Path
    entities: dict[str, str]
    suffix: str
    extension: str

    @classmethod
    def parse(cls, path: Path) -> "BidsFile | None":
        if not (match := _NAME.fullmatch(path.name)):
            return None
        pairs = (part.partition("-") for part in match[1].split("_")[:-1])
        return cls(path, {entity_named(key): label for key, _, label in pairs}, match[2], match[3])

    @property
    def run(self) -> tuple[tuple[str, str], ...]:
        return tuple((key, self.entities[key]) for key in RUN_ENTITIES if key in self.entities)

    def applies_to(self, other: "BidsFile") -> bool:
        """Whether it has no entity that ``other`` lacks, but for its description."""
        own = {key: label for key, label in self.entities.items() if key != "desc"}
        return own.items() <= other.entities.items()


def entity_named(key: str) -> str:
    """XCP-D has called the atlas ``atlas``, then ``seg``, then ``atlas`` again."""
    return "atlas" if key == "seg" else key


def files_in(folder: Path, pattern: str = "*") -> list[BidsFile]:
    return list(filter(None, map(BidsFile.parse, sorted(folder.glob(pattern)))))


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged ({error})") from None


def with_sources(root: Path) -> list[Path]:
    """A dataset, then those on this disk that it was derived from, nearest first."""
    datasets = [root]
    for dataset in datasets:
        for source in map(Path.resolve, _sources_of(dataset)):
            if source not in datasets and source.is_dir():
                datasets.append(source)
    return datasets


def inherited_sidecars(path: Path) -> Iterator[Path]:
    """The JSON files that could state the timing of a BOLD series, most specific first.

    XCP-D states it for a run's image and not for its table, so the run's other sidecars count.
    """
    series = BidsFile.parse(path)
    if not series or series.suffix not in ("bold", "timeseries"):
        return
    person = f"sub-{series.entities.get('sub')}"
    if not (root := next((each.parent for each in path.parents[:3] if each.name == person), None)):
        return
    inner = path.parent.relative_to(root)
    for dataset in with_sources(root):
        for folder in (inner, *inner.parents):
            sidecars = [
                each
                for each in files_in(dataset / folder, "*.json")
                if each.suffix in (series.suffix, "bold")
                and (each.applies_to(series) or each.run == series.run)
            ]
            sidecars.sort(key=lambda each: (not each.applies_to(series), -len(each.entities)))
            yield from (each.path for each in sidecars)


def _sources_of(dataset: Path) -> Iterator[Path]:
    """Its place on this disk comes first, since links may have been written on another."""
    above = (dataset, *dataset.parents[:3])
    yield from [each.parent for each in above if each.name == "derivatives"][:1]
    description = read_json(dataset / "dataset_description.json")
    links, sources = description.get("DatasetLinks"), description.get("SourceDatasets")
    named = [links.get(key) for key in ("preprocessed", "raw")] if isinstance(links, dict) else []
    if isinstance(sources, list):
        named += [each.get("URL") for each in sources if isinstance(each, dict)]
    for link in named:
        if isinstance(link, str):
            yield dataset / (unquote(link[7:]) if link.startswith("file://") else link)
    yield dataset / "sourcedata" / "raw"

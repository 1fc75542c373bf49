"""The files of a study's folder."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import tomli_w

from ..atomic import replacing
from ..io.delimited import write_table
from ..io.formats import is_image
from ..io.provenance import versions
from ..report.findings import Findings
from ..report.study_page import study_page
from .matching import common_folder
from .scan import Scan
from .workers import Workers

_TABLES = (
    *("recordings", "modes", "scores", "features", "data_features", "kernels", "windows"),
    *("tests", "connectivity", "group_modes", "checks", "identification", "classification"),
)
FILES = ("report.html", "study.toml", *(f"{name}.tsv" for name in _TABLES))

_LONGEST_STEM = 150
_GROUP, _MODES = "group", "group_modes"


class ModelFiles:
    """A distinct, harmless file name for each recording's models, from its path."""

    def __init__(self, stage: Path, scans: Sequence[Scan]) -> None:
        self._stage, self._stems = stage, {"": _GROUP}
        shared, seen = common_folder([each.path for each in scans]), Counter([_GROUP])
        for scan in scans:
            own = (
                f"{scan.path.relative_to(shared).with_suffix('').as_posix()}_{scan.condition or ''}"
            )
            stem = re.sub(r"[^A-Za-z0-9-]+", "_", own).strip("_-")[-_LONGEST_STEM:] or "recording"
            seen[stem.lower()] += 1
            self._stems[scan.name] = stem + f".{seen[stem.lower()]}" * (seen[stem.lower()] > 1)

    def names(self, models: Iterable[str]) -> Iterator[str]:
        return (self._name(scan, model) for model in models for scan in self._stems)

    def write(self, scan: Scan | None, model: str, data: bytes) -> None:
        """With no scan, it is the group's."""
        with replacing(self._stage / self._name(scan.name if scan else "", model)) as temporary:
            temporary.write_bytes(data)

    def _name(self, scan: str, model: str) -> str:
        return f"models/{self._stems[scan]}_{model}.zip"


def image_names(scan: Scan) -> list[str]:
    """Of the group's modes, if the recordings are images."""
    if not is_image(scan.path):
        return []
    from ..io.mode_images import image_paths

    return [path.name for path in image_paths(_MODES, scan.path)]


def write_images(findings: Findings, scan: Scan, stage: Path) -> None:
    """The rows of ``group_modes``, in the space of that scan."""
    if is_image(scan.path) and (model := findings.overview.model):
        findings.settings.reading.mode_images(model, scan.path).save(stage / _MODES)


def write(findings: Findings, hashes: Mapping[Path, str], stage: Path, workers: Workers) -> None:
    """``hashes`` are those of every input."""
    named = {str(path): digest for path, digest in hashes.items()}
    provenance = tomli_w.dumps({"provenance": {"versions": versions(), "sha256": named}})
    for name in _TABLES:
        if (table := getattr(findings, name)) is not None:
            write_table(table, stage / f"{name}.tsv")
    pages = {
        "study.toml": f"{findings.settings.to_toml()}\n{provenance}",
        "report.html": study_page(findings, workers.each),
    }
    for name, text in pages.items():
        with replacing(stage / name) as temporary:
            temporary.write_text(text, encoding="utf-8")

"""Whose recording a file is, from its path."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

Key = tuple[str, ...]

_BIDS_SUBJECT = re.compile(r"(?<![^\W_])sub-([^\W_]+)", re.IGNORECASE)
_NOT_A_PERSON = {"run", "ses", "session", "task", "echo", "acq", "visit", "scan", "block", "res"}
_LONGEST_ID = 6


def person_key(participant_id: str) -> Key:
    """What ``7``, ``007``, ``7.0`` and ``sub-007`` have in common."""
    words = label_key(participant_id)
    return words[1:] if words[:1] == ("sub",) and len(words) > 1 else words


def label_key(label: str) -> Key:
    """The same in any case, and whatever a spreadsheet does to a number's zeros."""
    return _words(re.sub(r"^(\d+)[.,]0$", r"\1", label))


def common_folder(paths: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in paths]))


def people_named(path: Path, within: Path, known: Iterable[Key]) -> list[Key]:
    """The ``known`` people whose id is a whole part of ``path``, by the clearest evidence.

    The folder ``within``, which every recording shares, is searched last.
    """
    people = known if isinstance(known, dict | set) else set(known)
    own, whole = str(path.relative_to(within)), str(path)
    for text in (own, whole):
        words = _words(text)
        labelled = [place + 1 for place, word in enumerate(words) if word == "sub"]
        if _BIDS_SUBJECT.search(text):
            # A BIDS label says who it is, even if that is nobody in the table.
            return list(_longest_at(words, labelled[-1:], people))
        places = [at for at in range(len(words)) if not at or words[at - 1] not in _NOT_A_PERSON]
        found = list(_longest_at(words, places, people))
        if text is own and not found:
            # Numbers joined to a word, as in "case7".
            joined = (re.fullmatch(r"([^\W\d]+)0*(\d+)", word) for word in words)
            found = [(each[2],) for each in joined if each and each[1] not in _NOT_A_PERSON]
        if text is whole:
            found = [key for key in found if not key[0].isdecimal() or key == _words(within.name)]
        if found := [key for key in dict.fromkeys(found) if key in people]:
            return found
    return []


def default_id(path: Path, within: Path) -> str:
    """An id for a file when there is no table: its BIDS subject, or else its own name."""
    if labels := _BIDS_SUBJECT.findall(str(path)):
        return f"sub-{labels[-1]}"
    return path.relative_to(within).with_suffix("").as_posix()


def _words(text: str) -> Key:
    words = re.findall(r"[^\W_]+", text.casefold())
    return tuple((word.lstrip("0") or "0") if word.isdecimal() else word for word in words)


def _longest_at(words: Key, places: Iterable[int], people: dict | set) -> Iterator[Key]:
    covered = 0
    for place in places:
        candidates = (words[place : place + length] for length in range(_LONGEST_ID, 0, -1))
        key = next((key for key in candidates if key in people), None)
        if key and place >= covered:
            covered = place + len(key)
            yield key

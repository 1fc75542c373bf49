"""From a table with any number of rows per person to the linear models that test its groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.recording import listed
from ..numerics.arrays import Floats, Ints
from ..numerics.permutation import Contrast


@dataclass(frozen=True)
class Test:
    """One group against the reference, for features that the same people have."""

    level: Any
    features: list[str]
    people: Ints
    blocks: Ints
    values: Floats
    """``(person, feature)``; within people, their differences."""
    contrast: Contrast | None
    spread: Floats
    """The pooled standard deviation of each feature, over Hedges' correction."""


class Design:
    """Who is in which group, with their covariates. Incomplete rows are left out."""

    def __init__(
        self,
        table: pd.DataFrame,
        group: str,
        covariates: Sequence[str],
        participant: str,
        blocks: str | None,
        reference: Any,
    ) -> None:
        needed = list(dict.fromkeys([participant, group, *covariates, *filter(None, [blocks])]))
        table = table.replace({name: [np.inf, -np.inf] for name in covariates}, np.nan)
        self.table = table.dropna(subset=needed).reset_index(drop=True)
        self.person = pd.factorize(self.table[participant].astype(str), sort=True)[0]
        self.n_people = int(self.person.max(initial=-1)) + 1
        self.levels = _levels(
            self.table.drop_duplicates([participant, group])[group], group, self.n_people
        )
        self.reference = _reference(self.levels, reference, group)
        self.level = pd.Index(self.levels).get_indexer(self.table[group].astype(object))
        self.within = len(set(zip(self.person, self.level, strict=True))) > self.n_people
        self.block = np.zeros(self.n_people, np.intp)
        if blocks and not self.within:
            codes = pd.factorize(self.table[blocks].astype(str), sort=True)[0]
            self.block[self.person] = codes
            if (self.block[self.person] != codes).any():
                raise ValueError(f"blocks={blocks!r} varies within a person: give each one block")
        columns = [_covariate_columns(self.table[name]) for name in covariates]
        self.covariates = np.hstack([np.empty((len(self.table), 0)), *columns])

    def tests(self, features: Sequence[str]) -> Iterator[Test]:
        values = self.table[list(features)].to_numpy(float, na_value=np.nan)
        sharing: dict[bytes, list[int]] = {}
        for index, present in enumerate(np.isfinite(values).T):
            sharing.setdefault(present.tobytes(), []).append(index)
        for indices in sharing.values():
            rows = np.isfinite(values[:, indices[0]])
            table = pd.DataFrame(np.hstack([values[:, indices], self.covariates])[rows])
            means = table.groupby([self.level[rows], self.person[rows]]).mean()
            for level in range(len(self.levels)):
                if self.levels[level] != self.reference:
                    yield self._test(means, level, [features[index] for index in indices])

    def _test(self, means: pd.DataFrame, level: int, features: list[str]) -> Test:
        levels, people = (means.index.get_level_values(each).to_numpy() for each in (0, 1))
        columns, count = means.to_numpy(), len(features)
        sides = [levels == each for each in (level, self.levels.index(self.reference))]
        if self.within:
            paired = np.intersect1d(people[sides[0]], people[sides[1]])
            ours, theirs = (columns[side & np.isin(people, paired)] for side in sides)
            people, columns = paired, ours - theirs
            tested, nuisance = np.ones(len(people)), columns[:, count:]
            nuisance = nuisance * (np.abs(nuisance) > 1e-12)
        else:
            ours, theirs = (columns[side] for side in sides)
            others = np.unique(levels[~(sides[0] | sides[1])])
            blocks = self.block[people]
            tested = sides[0].astype(float)
            nuisance = np.hstack(
                [
                    blocks[:, None] == np.unique(blocks),
                    levels[:, None] == others,
                    columns[:, count:],
                ]
            )
        contrast, spread = None, np.full(count, np.nan)
        if min(len(ours), len(theirs)) >= 2:
            contrast = Contrast.of(tested, nuisance)
            freedom = len(ours) + len(theirs) - 2
            squares = sum(len(side) * side[:, :count].var(axis=0) for side in (ours, theirs))
            correction = 1 - 3 / (4 * (max(len(ours) - 1, 2) if self.within else freedom) - 1)
            spread = np.sqrt(squares / freedom) / correction
        values = columns[:, :count]
        return Test(
            self.levels[level], features, people, self.block[people], values, contrast, spread
        )


def _levels(column: pd.Series, name: str, people: int) -> list[Any]:
    found = column.astype(object).unique().tolist()
    levels = sorted(found, key=lambda level: (isinstance(level, str), level))
    if len(levels) < 2:
        raise ValueError(
            f"a comparison needs two groups, and among complete rows {name!r} has {listed(levels)}"
        )
    if len(levels) > max(people // 2, 2) and column.value_counts().median() < 2:
        raise ValueError(
            f"{name!r} has {len(levels)} different values for {people} people, so it is not a "
            "group: give a column of labels"
        )
    return levels


def _reference(levels: list[Any], asked: Any, name: str) -> Any:
    if asked is None:
        return levels[0]
    exact = [level for level in levels if level == asked]
    alike = [level for level in levels if str(level).casefold() == str(asked).casefold()]
    if not exact + alike:
        raise ValueError(f"reference={asked!r} is not a value of {name!r}: {listed(levels)}")
    return (exact + alike)[0]


def _covariate_columns(column: pd.Series) -> Floats:
    """A number as it is, standardized; text as one indicator per value."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        words = np.isnan(numbers)
        if not words.any():
            return ((numbers - numbers.mean()) / (numbers.std() or 1))[:, None]
        if words.mean() < 0.5 and len(np.unique(numbers[~words])) > 5:
            raise ValueError(
                f"the covariate {column.name!r} mixes numbers with text "
                f"({listed(column[words].unique().tolist())}): correct those, or leave them empty"
            )
    return pd.get_dummies(column.astype(str)).to_numpy(float)[:, 1:]

"""From a table with any number of rows per person to the linear models that test its design."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..listing import listed
from ..numerics.arrays import Floats, Ints
from ..numerics.permutation import Contrast


@dataclass(frozen=True)
class Test:
    """One contrast, for features that the same people have."""

    name: str
    kind: str
    within: bool
    features: list[str]
    people: Ints
    blocks: Ints
    values: Floats
    """``(person, feature)``; within people, their differences."""
    contrast: Contrast | None
    spread: Floats
    """What an effect is divided by to give its size."""
    spread_freedom: float
    """The degrees of freedom of that."""


class Design:
    """People, with their covariates. Rows that lack ``column`` or one of those are left out.

    The table has a column ``PERSON`` that numbers people alike in every design.
    """

    PERSON = " person"

    def __init__(
        self, table: pd.DataFrame, column: str, covariates: Sequence[str], blocks: str | None
    ) -> None:
        needed = list(dict.fromkeys([column, *covariates, *filter(None, [blocks])]))
        table = table.replace({name: [np.inf, -np.inf] for name in needed}, np.nan)
        self.table = table.dropna(subset=needed).reset_index(drop=True)
        self.column, self.blocks, self.adjusted_for = column, blocks, list(covariates)
        self.person = self.table[self.PERSON].to_numpy()
        self.n_people = len(np.unique(self.person))
        columns = [covariate_columns(self.table[name]) for name in covariates]
        self.covariates = np.hstack([np.empty((len(self.table), 0)), *columns])

    def _means(
        self, features: Sequence[str], others: Floats, level: Ints
    ) -> Iterator[tuple[list[str], pd.DataFrame]]:
        """Features that the same rows have: with ``others``, their means by level and person."""
        values = self.table[list(features)].to_numpy(float, na_value=np.nan)
        sharing: dict[bytes, list[int]] = {}
        for index, present in enumerate(np.isfinite(values).T):
            sharing.setdefault(present.tobytes(), []).append(index)
        for indices in sharing.values():
            rows = np.isfinite(values[:, indices[0]])
            table = pd.DataFrame(np.hstack([values[:, indices], others])[rows])
            yield (
                [features[at] for at in indices],
                table.groupby([level[rows], self.person[rows]]).mean(),
            )

    def _blocks_of(self, people: Ints) -> Ints:
        block = np.zeros(self.person.max(initial=0) + 1, np.intp)
        if self.blocks:
            codes = pd.factorize(self.table[self.blocks].astype(str), sort=True)[0]
            block[self.person] = codes
            if (block[self.person] != codes).any():
                raise ValueError(
                    f"blocks={self.blocks!r} varies within a person: give each one block"
                )
        return block[people]


class Slopes(Design):
    """Each feature against a number, between people."""

    def tests(self, features: Sequence[str]) -> Iterator[Test]:
        predictor = pd.to_numeric(self.table[self.column], errors="coerce").to_numpy(float)
        if np.isnan(predictor).any():
            raise ValueError(
                f"the predictor {self.column!r} must hold numbers; for labels, use group"
            )
        others = np.column_stack([predictor, self.covariates])
        for names, means in self._means(features, others, np.zeros_like(self.person)):
            people = means.index.get_level_values(1).to_numpy()
            values, tested, rest = np.hsplit(means.to_numpy(), [len(names), len(names) + 1])
            blocks, contrast, spread = self._blocks_of(people), None, np.full(len(names), np.nan)
            if len(np.unique(tested)) > 1:
                nuisance = np.hstack([blocks[:, None] == np.unique(blocks), rest])
                contrast = Contrast.of(tested[:, 0] - tested.mean(), nuisance)
                spread = values.std(axis=0) / tested.std()
            name = f"per unit of {self.column}"
            yield Test(
                name, "slope", False, names, people, blocks, values, contrast, spread, np.inf
            )


class Groups(Design):
    """Each label against a reference: between people, or within them if it varies there."""

    def __init__(
        self,
        table: pd.DataFrame,
        column: str,
        covariates: Sequence[str],
        blocks: str | None,
        reference: Any,
        kind: str = "group",
    ) -> None:
        super().__init__(table, column, covariates, blocks)
        labels = self.table.drop_duplicates([self.PERSON, column])[column]
        self.kind, self.levels = kind, _levels(labels, column, self.n_people, kind == "session")
        self.reference = _reference(self.levels, reference, column)
        self.level = pd.Index(self.levels).get_indexer(self.table[column].astype(object))
        self.within = len(labels) > self.n_people

    def tests(self, features: Sequence[str]) -> Iterator[Test]:
        for names, means in self._means(features, self.covariates, self.level):
            for level in range(len(self.levels)):
                if self.levels[level] != self.reference:
                    yield self._test(means, level, names)

    def changes(self, visits: "Groups", features: Sequence[str]) -> Iterator[Test]:
        """These groups against each other, on each person's change from the first of ``visits``."""
        by_visit = visits.table.groupby([visits.level, visits.person])
        values, first = by_visit[list(features)].mean(), visits.levels.index(visits.reference)
        constant = by_visit.first().loc[first].drop(columns=list(features))
        covariates = [name for name in self.adjusted_for if name != visits.column]
        for level, visit in enumerate(visits.levels):
            table = constant.join(
                (values.loc[level] - values.loc[first]).dropna(how="all"), how="inner"
            )
            both = table[self.column].astype(object)
            if level != first and both.nunique() > 1 and self.reference in set(both):
                later = Groups(
                    table, self.column, covariates, self.blocks, self.reference, "change"
                )
                for test in later.tests(features):
                    yield replace(test, name=f"({test.name}) x ({visit} - {visits.reference})")

    def _test(self, means: pd.DataFrame, level: int, features: list[str]) -> Test:
        levels, people = (means.index.get_level_values(each).to_numpy() for each in (0, 1))
        columns, count = means.to_numpy(), len(features)
        sides = [levels == each for each in (level, self.levels.index(self.reference))]
        if self.within:
            paired = np.intersect1d(people[sides[0]], people[sides[1]])
            ours, theirs = (columns[side & np.isin(people, paired)] for side in sides)
            people, columns, blocks = paired, ours - theirs, np.zeros_like(paired)
            tested, nuisance = np.ones(len(people)), columns[:, count:]
            nuisance = nuisance * (np.abs(nuisance) > 1e-12)
        else:
            ours, theirs = (columns[side] for side in sides)
            others = np.unique(levels[~(sides[0] | sides[1])])
            blocks, tested = self._blocks_of(people), sides[0].astype(float)
            nuisance = np.hstack(
                [
                    blocks[:, None] == np.unique(blocks),
                    levels[:, None] == others,
                    columns[:, count:],
                ]
            )
        contrast, spread = None, np.full(count, np.nan)
        pooled = len(ours) + len(theirs) - 2
        freedom = max(len(ours) - 1, 2) if self.within else pooled
        if min(len(ours), len(theirs)) >= 2:
            contrast = Contrast.of(tested, nuisance)
            squares = sum(len(side) * side[:, :count].var(axis=0) for side in (ours, theirs))
            # Hedges' correction for a small sample.
            spread = np.sqrt(squares / pooled) / (1 - 3 / (4 * freedom - 1))
        name, values = f"{self.levels[level]} - {self.reference}", columns[:, :count]
        return Test(
            name,
            self.kind,
            self.within,
            features,
            people,
            blocks,
            values,
            contrast,
            spread,
            freedom,
        )


def _levels(column: pd.Series, name: str, people: int, counted: bool) -> list[Any]:
    """In sorted order; if ``counted``, as visits are, with ``2`` before ``10``."""

    def key(level: Any) -> tuple:
        if counted and isinstance(level, str):
            return True, re.sub(r"\d+", lambda digits: digits[0].zfill(12), level)
        return isinstance(level, str), level

    levels = sorted(column.astype(object).unique().tolist(), key=key)
    if len(levels) < 2:
        raise ValueError(
            f"a comparison needs two groups, and among complete rows {name!r} has {listed(levels)}"
        )
    if len(levels) > max(people // 2, 2) and column.value_counts().median() < 2:
        raise ValueError(
            f"{name!r} has {len(levels)} different values for {people} people, so it is not a "
            "group: give a column of labels, or give numbers as the predictor"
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


def covariate_columns(column: pd.Series) -> Floats:
    """A number as it is, standardized; text as one indicator per value."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        words = np.isnan(numbers)
        if not words.any() and len(numbers):
            return ((numbers - numbers.mean()) / (numbers.std() or 1))[:, None]
        if 2 * words.sum() < len(words) and len(np.unique(numbers[~words])) > 5:
            raise ValueError(
                f"the covariate {column.name!r} mixes numbers with text "
                f"({listed(column[words].unique().tolist())}): correct those, or leave them empty"
            )
    return pd.get_dummies(column.astype(str)).to_numpy(float)[:, 1:]

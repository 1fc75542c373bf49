"""Differences between groups or visits, and slopes on a score, tested by permuting people."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..listing import listed
from ..numerics.arrays import Floats
from ..numerics.permutation import all_sign_keys, checked_permutations, shuffles
from ..numerics.threads import in_threads
from .design import Design, Groups, Slopes, Test

_VALUES_PER_BATCH = 2**18
_TIE = 1 - 1e-7


def compare(
    table: pd.DataFrame,
    *,
    group: str | None = None,
    features: Sequence[str] | str,
    covariates: Sequence[str] | str = (),
    participant: str = "participant_id",
    reference: Any = None,
    blocks: str | None = None,
    predictor: str | None = None,
    session: str | None = None,
    baseline: Any = None,
    permutations: int = 9999,
    seed: int = 0,
) -> pd.DataFrame:
    """Test each group against ``reference`` on each feature, with people as the unit.

    A person's rows are averaged. If ``group`` varies within people, those who have both of
    two groups are compared with themselves. Rows that lack the group or a covariate are left
    out; a missing feature leaves its row out of that feature only.

    Parameters
    ----------
    covariates
        Columns to adjust for: numbers or text.
    reference
        The group that the others are compared with; by default the first in sorted order.
    blocks
        A column, such as site or family, to adjust for and to keep permutations within.
    predictor
        A numeric column, such as a clinical score, to test each feature's slope on. It is
        adjusted for ``group``.
    session
        The column that tells a person's visits apart. Each visit is tested against ``baseline``,
        by default the first in sorted order; and so is each group's change against the others'.

    Returns
    -------
    A row per ``feature`` and ``contrast``: ``effect``, the adjusted difference or slope, with its
    95% interval ``ci_low`` to ``ci_high``; ``effect_size``, Hedges' g or the standardized slope;
    ``p``; ``p_corrected``, by the largest statistic over all rows; ``n``, the people in the model;
    ``effect_size_low`` and ``effect_size_high``; and ``kind``, which is ``group``, ``slope``,
    ``session`` or ``change``. A row that too few people allow is NaN.
    """
    features, covariates = _names(features), _names(covariates)
    if not (group or predictor or session):
        raise ValueError("there is nothing to test: give a group, a predictor or a session")
    _check_columns(table, features, [participant, group, predictor, session, blocks, *covariates])
    permutations = checked_permutations(permutations)
    table = table.dropna(subset=participant)
    numbers = pd.factorize(table[participant].astype(str), sort=True)[0]
    table = table.assign(**{Design.PERSON: numbers})
    tests: list[Test] = []
    between = [*covariates, *filter(None, [session])]
    if session:
        visits = Groups(
            table.astype({session: "category"}), session, covariates, blocks, baseline, "session"
        )
        if not visits.within:
            raise ValueError(f"nobody has two values of {session!r}, so there is no change to test")
        table = visits.table
    if group:
        groups = Groups(table, group, between, blocks, reference)
        tests += groups.tests(features)
    if predictor:
        labels = table.astype({group: "category"}) if group else table
        tests += Slopes(labels, predictor, [*between, *filter(None, [group])], blocks).tests(
            features
        )
    if session:
        tests += visits.tests(features)
        tests += groups.changes(visits, features) if group and not groups.within else []
    testable = [test for test in tests if test.contrast]
    if not testable:
        raise ValueError(_why_untestable(tests[0], [*covariates, *filter(None, [blocks])]))

    residuals = [test.contrast.without_nuisance(test.values) for test in testable if test.contrast]
    observed = np.concatenate(
        [
            test.contrast.statistic(y)
            for test, y in zip(testable, residuals, strict=True)
            if test.contrast
        ]
    )
    # The data as they are count as one arrangement.
    draws, alone, anywhere = 1, np.ones(len(observed)), np.ones(len(observed))
    rearranged = partial(_rearranged_statistics, testable, residuals)
    for null in in_threads(rearranged, _keys(testable, permutations, seed)):
        draws += len(null)
        alone += (null >= _TIE * observed).sum(axis=0)
        anywhere += (null.max(axis=1, keepdims=True) >= _TIE * observed).sum(axis=0)

    result = pd.concat([_estimates(test) for test in tests], ignore_index=True)
    tested = result["effect"].notna()
    result.loc[tested, "p"], result.loc[tested, "p_corrected"] = alone / draws, anywhere / draws
    place = {name: index for index, name in enumerate(features)}
    return result.sort_values(
        "feature", key=lambda names: names.map(place), kind="stable", ignore_index=True
    )


def _keys(tests: list[Test], permutations: int, seed: int) -> Iterator[Floats]:
    """Batches of random keys ``(draw, person)``, from which every test takes its arrangements."""
    everyone = np.unique(np.concatenate([test.people for test in tests]))
    people = everyone[-1] + 1
    batch = max(_VALUES_PER_BATCH // (people * max(len(test.features) for test in tests)), 32)
    if all(test.within for test in tests) and 2 ** len(everyone) <= permutations + 1:
        keys = np.zeros((2 ** len(everyone) - 1, people))
        keys[:, everyone] = all_sign_keys(len(everyone))
        yield from np.array_split(keys, -(-len(keys) // batch))
        return
    random = np.random.default_rng(seed)
    for done in range(0, permutations, batch):
        yield random.random((min(batch, permutations - done), people))


def _rearranged_statistics(tests: list[Test], residuals: list[Floats], keys: Floats) -> Floats:
    """``(draw, row)``: people change places or, within people, their two conditions do."""
    statistics = []
    for test, y in zip(tests, residuals, strict=True):
        assert test.contrast
        own = keys[:, test.people]
        if test.within:
            flipped = np.where(own.T < 0.5, -1.0, 1.0)[:, :, None] * y[:, None]
            statistics.append(test.contrast.statistic(flipped))
        else:
            statistics.append(test.contrast.shuffled_statistic(y, shuffles(own, test.blocks)))
    return np.hstack(statistics)


def _estimates(test: Test) -> pd.DataFrame:
    effect = margin = np.full(len(test.features), np.nan)
    if test.contrast:
        effect, error, freedom = test.contrast.estimate(test.contrast.without_nuisance(test.values))
        margin = stdtrit(freedom, 0.975) * error
    spread = np.where(test.spread > 0, test.spread, np.nan)
    size = effect / spread
    # The spread that an effect is measured against is uncertain too.
    size_margin = np.hypot(margin / spread, 1.96 * size / np.sqrt(2 * max(test.spread_freedom, 1)))
    return pd.DataFrame(
        {
            "feature": test.features,
            "contrast": test.name,
            "effect": effect,
            "ci_low": effect - margin,
            "ci_high": effect + margin,
            "effect_size": size,
            "p": np.nan,
            "p_corrected": np.nan,
            "n": len(test.people),
            "effect_size_low": size - size_margin,
            "effect_size_high": size + size_margin,
            "kind": test.kind,
        }
    )


def _names(names: Sequence[str] | str) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _check_columns(table: pd.DataFrame, features: list[str], others: list[str | None]) -> None:
    if not isinstance(table, pd.DataFrame) or not features:
        raise ValueError("compare needs a DataFrame and the name of at least one feature")
    asked = [*filter(None, others), *features]
    if missing := [name for name in asked if name not in table.columns]:
        raise ValueError(
            f"the table has no column {listed(missing)}; it has {listed(list(table.columns), 30)}"
        )
    if text := [name for name in features if not pd.api.types.is_numeric_dtype(table[name])]:
        raise ValueError(f"features must be numbers, and these are not: {listed(text)}")


def _why_untestable(test: Test, adjusted_for: list[str]) -> str:
    cause = "each group needs at least two people with values"
    if test.within:
        cause = "the groups vary within people, so it needs at least two people who are in both"
    if test.kind == "slope":
        cause = "it needs a predictor that varies between three or more people with values"
    if adjusted_for:
        cause += (
            f", more people than covariates, and covariates ({listed(adjusted_for)}) "
            "that do not by themselves tell the groups apart"
        )
    return f"nothing can be tested for {test.name} among these {len(test.people)} people: {cause}"

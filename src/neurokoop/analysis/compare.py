"""Differences between groups, tested by permuting people."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ..data.recording import listed
from ..numerics.arrays import Floats
from ..numerics.permutation import all_sign_keys, shuffles
from .design import Design, Test

_VALUES_PER_BATCH = 2**18
_TIE = 1 - 1e-7


def compare(
    table: pd.DataFrame,
    *,
    group: str,
    features: Sequence[str] | str,
    covariates: Sequence[str] | str = (),
    participant: str = "participant_id",
    reference: Any = None,
    blocks: str | None = None,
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

    Returns
    -------
    A row per ``feature`` and ``contrast``: ``effect``, the adjusted difference, with its 95%
    interval ``ci_low`` to ``ci_high``; ``effect_size``, Hedges' g; ``p``; ``p_corrected``, by
    the largest statistic over all rows; and ``n``, the people in the model. A row that too
    few people allow is NaN.
    """
    features, covariates = _names(features), _names(covariates)
    _check_columns(table, group, features, covariates, participant, blocks)
    if permutations < 1:
        raise ValueError(f"permutations={permutations} must be at least 1")
    design = Design(table, group, covariates, participant, blocks, reference)
    tests = list(design.tests(features))
    testable = [test for test in tests if test.contrast]
    if not testable:
        raise ValueError(_why_untestable(design, group, [*covariates, *filter(None, [blocks])]))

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
    for keys in _keys(design, permutations, len(features), seed):
        null = _rearranged_statistics(testable, residuals, keys, design.within)
        draws += len(keys)
        alone += (null >= _TIE * observed).sum(axis=0)
        anywhere += (null.max(axis=1, keepdims=True) >= _TIE * observed).sum(axis=0)

    result = pd.concat([_estimates(test, design) for test in tests], ignore_index=True)
    tested = result["effect"].notna()
    result.loc[tested, "p"], result.loc[tested, "p_corrected"] = alone / draws, anywhere / draws
    place = {name: index for index, name in enumerate(features)}
    return result.sort_values(
        "feature", key=lambda names: names.map(place), kind="stable", ignore_index=True
    )


def _keys(design: Design, permutations: int, features: int, seed: int) -> Iterator[Floats]:
    """Batches of random keys ``(draw, person)``, from which every test takes its arrangements."""
    people = design.n_people
    batch = max(_VALUES_PER_BATCH // (people * features), 8)
    if design.within and 2**people <= permutations + 1:
        keys = all_sign_keys(people)
        yield from np.array_split(keys, -(-len(keys) // batch))
        return
    random = np.random.default_rng(seed)
    for done in range(0, permutations, batch):
        yield random.random((min(batch, permutations - done), people))


def _rearranged_statistics(
    tests: list[Test], residuals: list[Floats], keys: Floats, within: bool
) -> Floats:
    """``(draw, row)``: people change places or, within people, their two conditions do."""
    statistics = []
    for test, y in zip(tests, residuals, strict=True):
        assert test.contrast
        own = keys[:, test.people]
        if within:
            rearranged = np.where(own.T < 0.5, -1.0, 1.0)[:, :, None] * y[:, None]
        else:
            rearranged = y.take(shuffles(own, test.blocks), axis=0)
        statistics.append(test.contrast.statistic(rearranged))
    return np.hstack(statistics)


def _estimates(test: Test, design: Design) -> pd.DataFrame:
    effect = margin = np.full(len(test.features), np.nan)
    if test.contrast:
        effect, error, freedom = test.contrast.estimate(test.contrast.without_nuisance(test.values))
        margin = stdtrit(freedom, 0.975) * error
    return pd.DataFrame(
        {
            "feature": test.features,
            "contrast": contrast_name(test.level, design.reference),
            "effect": effect,
            "ci_low": effect - margin,
            "ci_high": effect + margin,
            "effect_size": effect / np.where(test.spread > 0, test.spread, np.nan),
            "p": np.nan,
            "p_corrected": np.nan,
            "n": len(test.people),
        }
    )


def contrast_name(level: Any, reference: Any) -> str:
    return f"{level} - {reference}"


def _names(names: Sequence[str] | str) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _check_columns(
    table: pd.DataFrame,
    group: str,
    features: list[str],
    covariates: list[str],
    participant: str,
    blocks: str | None,
) -> None:
    if not isinstance(table, pd.DataFrame) or not features:
        raise ValueError("compare needs a DataFrame and the name of at least one feature")
    asked = [participant, group, *features, *covariates, *filter(None, [blocks])]
    if missing := [name for name in asked if name not in table.columns]:
        raise ValueError(
            f"the table has no column {listed(missing)}; it has {listed(list(table.columns), 30)}"
        )
    if text := [name for name in features if not pd.api.types.is_numeric_dtype(table[name])]:
        raise ValueError(f"features must be numbers, and these are not: {listed(text)}")


def _why_untestable(design: Design, group: str, adjusted_for: list[str]) -> str:
    cause = (
        f"{group!r} varies within people, so each group needs at least two people who are also "
        f"in {design.reference!r}"
        if design.within
        else f"each group of {group!r} needs at least two people with values"
    )
    if adjusted_for:
        cause += (
            f", more people than covariates, and covariates ({listed(adjusted_for)}) "
            "that do not by themselves tell the groups apart"
        )
    return f"nothing can be tested among these {design.n_people} people: {cause}"

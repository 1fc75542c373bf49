"""Giving every group the same censoring and scan lengths.

Estimates are biased by how many samples they have, and by how those are spread. So where groups
differ in that, each recording also loses the samples that its counterpart in every other group
lacks. All groups then have the same mix of patterns, and the same bias.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from .screening import Screened
from .settings import Study
from .shared import FEWEST_WINDOWS

# Lenient, since a needless loss of samples costs less than a false finding.
_SUSPECT_P, _NEGLIGIBLE = 0.2, 0.01


def equalized(cohort: list[Screened], study: Study) -> list[Screened]:
    """The same recordings, each with the patterns that its features must be limited to."""
    # One that is too short to be fitted would take its counterparts with it.
    usable = [
        at
        for at, each in enumerate(cohort)
        if not each.reason and min(each.pattern.amounts) >= FEWEST_WINDOWS
    ]
    if not usable:
        return cohort
    design = pd.DataFrame([cohort[at].scan.design for at in usable], usable)
    factors = []
    if labels := [name for name in (study.group, study.session) if name]:
        factors.append(list(design[labels].itertuples(index=False, name=None)))
    if study.predictor:
        score = pd.to_numeric(design[study.predictor])
        factors.append(list(score > score.median()))
    cohort = list(cohort)
    for factor in factors:
        cells: dict[Hashable, list[int]] = {}
        for at, cell in zip(usable, factor, strict=True):
            cells.setdefault(cell, []).append(at)
        if len(cells) > 1 and _differ([[cohort[at] for at in cell] for cell in cells.values()]):
            _add_limits(cohort, list(cells.values()))
    return cohort


def _differ(cells: list[list[Screened]]) -> bool:
    from scipy.stats import f_oneway, kruskal

    for amounts in zip(
        *(np.array([each.pattern.amounts for each in cell]).T for cell in cells), strict=True
    ):
        means = [each.mean() for each in amounts]
        if np.ptp(means) <= _NEGLIGIBLE * max(means):
            continue
        if not any(np.ptp(each) for each in amounts):
            return True
        if min(kruskal(*amounts).pvalue, f_oneway(*amounts).pvalue) < _SUSPECT_P:
            return True
    return False


def _add_limits(cohort: list[Screened], cells: Sequence[list[int]]) -> None:
    """A counterpart is the same person's recording, or else one as far up its group in length."""

    def order(at: int) -> tuple:
        return cohort[at].pattern.amounts, str(cohort[at].scan.participant_id), cohort[at].scan.name

    ranked = [sorted(cell, key=order) for cell in cells]
    by_person = [{cohort[at].scan.participant_id: at for at in cell} for cell in ranked]
    for own in ranked:
        for place, at in enumerate(own):
            scan, share = cohort[at].scan, (place + 0.5) / len(own)
            others = [
                people.get(scan.participant_id, cell[int(share * len(cell))])
                for cell, people in zip(ranked, by_person, strict=True)
                if cell is not own
            ]
            limits = (*scan.limits, *(cohort[other].pattern for other in others))
            cohort[at] = replace(cohort[at], scan=replace(scan, limits=limits))

"""How far to shrink people toward their group, chosen on held-out blocks."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import PositiveFloat

from ..numerics.arrays import Floats
from ..numerics.moments import Moments
from ..progress import tracked
from .read_out import Person

# The group's weight, in typical recordings.
_WEIGHTS = (0.01, 0.04, 0.1, 0.2, 0.4, 0.8, 1.6, 4.0, 10.0, 100.0)
_FOLDS, _FEWEST_TRIALS, _MOST_TRIALS, _SAMPLES_WORTH_SCORING = 4, 16, 64, 4000
_TIE = 2e-3


class Amounts(NamedTuple):
    """How many samples of a person's own the group counts for."""

    readout: PositiveFloat
    operator: PositiveFloat


def mixed_moments(own: Moments, typical: Moments, weight: float) -> Moments:
    return Moments.pooled([own, typical], [1, weight / typical.count])


def validated_amounts(people: Sequence[Person], shared: Floats) -> Amounts:
    """One setting at a time, by the error on blocks that neither the person nor the group saw."""
    size = float(np.median([each.count for each in people]))
    trials = int(np.clip(_SAMPLES_WORTH_SCORING * _FOLDS // size, _FEWEST_TRIALS, _MOST_TRIALS))
    chosen = np.linspace(0, len(people) - 1, min(len(people), trials)).astype(int)
    count = min(trials // len(chosen), _FOLDS)
    numbers = tracked("Pooling", range(count), count)
    folds = [_Fold([people[at] for at in chosen], number, shared) for number in numbers]

    @cache
    def loss(readout: int, operator: int) -> float:
        amounts = Amounts(size * _WEIGHTS[readout], size * _WEIGHTS[operator])
        return sum(fold.error(amounts) for fold in folds)

    readout = operator = len(_WEIGHTS) // 2
    for _ in range(2):
        operator = _downhill(lambda place, readout=readout: loss(readout, place), operator)
        readout = _downhill(lambda place, operator=operator: loss(place, operator), readout)
    tolerated = loss(readout, operator) * (1 + _TIE)
    while (
        people[0].space.cautious
        and _WEIGHTS[readout + 1 :]
        and loss(readout + 1, operator) < tolerated
    ):
        readout += 1
    return Amounts(round(size * _WEIGHTS[readout], 2), round(size * _WEIGHTS[operator], 2))


def _downhill(loss: Callable[..., float], place: int) -> int:
    for step in (-1, 1):
        while 0 <= place + step < len(_WEIGHTS) and loss(place + step) < loss(place) * (1 - 1e-9):
            place += step
    return place


class _Fold:
    """Everyone without one block, which lies at another place in each."""

    def __init__(self, people: Sequence[Person], number: int, shared: Floats) -> None:
        self.space, self.shared = people[0].space, shared
        self.history = getattr(self.space.group, "history_length", 0)
        self.people, self.held_out = [], []
        for at, person in enumerate(people):
            whole = person.recording
            if len(whole.window_spans(self.history + 2)) < 2 * _FOLDS:
                continue
            rows = np.array_split(np.flatnonzero(whole.valid), _FOLDS)[(number + at) % _FOLDS]
            valid = whole.valid.copy()
            valid[rows] = False
            training = whole.replace(valid=valid)
            if len(training.window_spans(self.history + 2)) > 2:
                self.people.append(Person(self.space, training))
                self.held_out.append(whole.crop(rows[0], rows[-1] + 1))
        self._turned = cache(self._turned_by)

    @cached_property
    def _typical(self) -> Floats:
        return self.space.typical(self.people)

    def _turned_by(self, weight: float) -> tuple[list[Any], list[Moments]]:
        models = [each.turned(self._typical, self.shared, weight) for each in self.people]
        pairs = zip(models, self.people, strict=True) if self.history else ()
        return models, [model.own_moments(each.recording) for model, each in pairs]

    def error(self, amounts: Amounts) -> float:
        models, own = self._turned(amounts.readout)
        if own:
            typical = Moments.pooled(own)
            mixed = (mixed_moments(each, typical, amounts.operator) for each in own)
            models = [model.with_moments(each) for model, each in zip(models, mixed, strict=True)]
        total = 0.0
        for model, person, part in zip(models, self.people, self.held_out, strict=True):
            errors = part.read() - model.output(part)
            errors = errors[:, model.layout.live_columns_in(part)] * (
                person.gain / self.space.scale
            )
            total += np.nansum(errors**2)
        return total

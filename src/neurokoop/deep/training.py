"""Training: Adam on batches of models, then a second-order finish for each small one.

It goes in rounds. A round depends only on the ``Record`` before it, so a checkpoint resumes to
exactly the model that an undisturbed fit gives.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from .. import progress
from ..numerics.arrays import Floats, Ints
from . import adam
from .checkpoint import Checkpoint
from .gauss_newton import Finisher
from .loss import Samples, forecast_errors
from .network import Network, Weights
from .problem import Problem, Schedule
from .record import Record

_STEPS_PER_ROUND, _FINISHING_STEPS_PER_ROUND = 50, 10
_NOISY, _NOISY_PATIENCE = 0.02, 3
_FIRST_DAMPING, _STUCK = 1e-2, 1e4
_PATIENCE, _FINISHING_PATIENCE = 12, 12
_HELD_OUT_VALUES, _HELD_OUT_WINDOWS = 2**22, 8192
_BATCH_VALUES = 2**27


def train(problems: Sequence[Problem], checkpoint: Checkpoint) -> list[Record]:
    """Train every problem. Those of one shape share a compiled, vectorised step."""
    # A GPU would otherwise round single-precision products to ten bits.
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        records = checkpoint.restore([_first_record(problem) for problem in problems])
        batches = _batches(problems)
        done = 0
        for members in batches:

            def report(share: float, done: int = done, size: int = len(members)) -> None:
                checkpoint.offer(records)
                progress.announce("Training", (done + share * size) / len(problems))

            _Batch([problems[at] for at in members], [records[at] for at in members], report).run()
            done += len(members)
        checkpoint.write(records)
    return records


def _first_record(problem: Problem) -> Record:
    record = Record(problem.learned, problem.learned, np.full(2, np.nan))
    record.moments = jax.device_get(adam.initial_moments(problem.learned))
    return record


def _batches(problems: Sequence[Problem]) -> list[list[int]]:
    alike: dict[Any, list[int]] = {}
    for at, problem in enumerate(problems):
        shapes = tuple((name, np.shape(each)) for name, each in problem.learned.items())
        widths = problem.series.inputs.n_channels, problem.series.targets.n_channels
        alike.setdefault((problem.schedule, shapes, widths, len(problem.block_order)), []).append(
            at
        )
    batches = []
    for (_, _, widths, _), members in alike.items():
        longest = max(len(problems[at].series.inputs) for at in members)
        most = max(_BATCH_VALUES // (longest * sum(widths) + 4 * _HELD_OUT_VALUES // 8), 1)
        batches += [members[at : at + most] for at in range(0, len(members), most)]
    return batches


@partial(jax.jit, static_argnames=("network", "horizon"))
def _held_out_errors(weights: Weights, samples: Samples, *, network: Network, horizon: int) -> Any:
    return adam.over_models(partial(forecast_errors, network, horizon=horizon), weights, samples)


class _Batch:
    def __init__(
        self, problems: list[Problem], records: list[Record], report: Callable[[float], None]
    ) -> None:
        self.problems, self.records, self.report = problems, records, report
        self.schedule: Schedule = problems[0].schedule
        self.static = {"network": self.schedule.network, "horizon": self.schedule.horizon}
        self.training = stacked_samples(problems, [each.training for each in problems])
        values = (self.schedule.horizon + 1) * problems[0].series.targets.n_channels
        most = int(np.clip(_HELD_OUT_VALUES // values, 64, _HELD_OUT_WINDOWS))
        sides = [_thinned(each.held_out, most) for each in problems]
        self.held_out = self.training._replace(**_stacked_windows(sides))
        self.adam_share = 0.15 if self.schedule.finish else 1.0

    def run(self) -> None:
        self.report(0)
        if not self.records[0].history:
            errors = self._errors([each.fixed for each in self.problems])
            for record, own in zip(self.records, errors, strict=True):
                record.start_errors = own
                record.history.append((0, 0, np.nan, own[0]))
        stages = len(self.problems[0].block_order) + 1
        for stage in range(stages):
            self._run_adam(stage, stages)
        for member in range(len(self.problems)):
            self._finish(member)
        self.report(1)

    def _errors(self, fixed: list[Weights]) -> Floats:
        weights = [{**own, **each.learned} for own, each in zip(fixed, self.records, strict=True)]
        errors = _held_out_errors(stacked(weights), self.held_out, **self.static)
        return np.nan_to_num(errors, nan=np.inf, posinf=np.inf)

    def _run_adam(self, stage: int, stages: int) -> None:
        joint = stage == stages - 1
        steps = self.schedule.steps if joint else self.schedule.steps // max(stages - 1, 2)
        rounds = -(-steps // _STEPS_PER_ROUND)
        fixed, free = zip(*(_stage_weights(each, stage) for each in self.problems), strict=True)
        while True:
            for record in self.records:
                ended = record.round >= rounds or record.stale >= _PATIENCE or record.exact
                if record.stage == stage and ended:
                    record.next_stage()
            if not (running := [each for each in self.records if each.stage == stage]):
                return
            number = running[0].round
            count = min(_STEPS_PER_ROUND, steps - number * _STEPS_PER_ROUND)
            controls = [
                adam.Control(
                    np.random.default_rng([problem.seed, stage, number]).integers(
                        2**32, size=2, dtype="uint32"
                    ),
                    np.float64(problem.learning_rate * _decay(number, rounds, record.stale)),
                    problem.emphasis,
                    own,
                )
                for problem, record, own in zip(self.problems, self.records, free, strict=True)
            ]
            stepped = adam.run_steps(
                stacked([each.learned for each in self.records]),
                stacked([each.moments for each in self.records]),
                stacked(fixed),
                self.training,
                stacked(controls),
                count,
                windows=self.schedule.windows,
                **self.static,
            )
            learned, moments, losses = jax.device_get(stepped)
            learned = jax.tree.map(lambda x: x.astype(float), learned)
            errors = _held_out_errors({**stacked(fixed), **learned}, self.held_out, **self.static)
            errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
            for member, record in enumerate(self.records):
                if record.stage == stage:
                    record.learned, record.moments = _member((learned, moments), member)
                    total = number * _STEPS_PER_ROUND + count
                    record.note(
                        "adam" if joint else "stepwise", total, losses[member], errors[member]
                    )
            self.report(self.adam_share * (stage + (number + 1) / rounds) / stages)

    def _finish(self, member: int) -> None:
        problem, record, most = self.problems[member], self.records[member], self.schedule.finish
        # Where noise dominates the error, a finish has little to add, and nothing if Adam had not.
        fruitless = self.schedule.steps and record.best_error > record.start_errors[0]
        if not most or record.exact or (fruitless and record.start_errors[1] > _NOISY):
            return
        samples = jax.device_get(_member(self.training, member))
        held_out = _member(self.held_out, slice(member, member + 1))
        weights = problem.learned, problem.fixed
        finisher = Finisher(
            self.schedule.network, weights, samples, problem.emphasis, self.schedule.horizon
        )
        if np.isnan(record.damping):
            record.learned, record.damping = record.best, _FIRST_DAMPING
        while (done := record.round * _FINISHING_STEPS_PER_ROUND) < most:
            if (
                record.stale
                >= (_NOISY_PATIENCE if record.stage_error > _NOISY else _FINISHING_PATIENCE)
                or record.exact
                or record.damping > _STUCK
            ):
                return
            random = np.random.default_rng([problem.seed, record.stage, record.round])
            count = min(_FINISHING_STEPS_PER_ROUND, most - done)
            learned, damping, loss = finisher.round(record.learned, record.damping, count, random)
            errors = _held_out_errors(
                stacked([{**problem.fixed, **learned}]), held_out, **self.static
            )
            record.learned, record.damping = learned, damping
            record.note("second-order", done + count, loss, np.asarray(errors)[0])
            finished = (member + (done + count) / most) / len(self.problems)
            self.report(self.adam_share + (1 - self.adam_share) * finished)


def _decay(number: int, rounds: int, stale: int) -> float:
    """A short warm-up, a cosine, and smaller steps the longer progress has stalled."""
    return min(0.1 * 3**number, 1) * (0.51 + 0.49 * np.cos(np.pi * number / rounds)) * 0.85**stale


def _stage_weights(problem: Problem, stage: int) -> tuple[Weights, Weights]:
    """The fixed weights in a stage, and which of the learned ones are free to change.

    In a stepwise stage one more block is switched on. Only it and the decoder learn, so it is
    left with what the earlier blocks do not explain.
    """
    network, order = problem.schedule.network, problem.block_order
    joint = stage == len(order)
    newest = np.ones(network.blocks) if joint else np.arange(network.blocks) == order[stage]
    free = {
        name: newest.reshape(-1, 1, 1) * 1.0 if np.ndim(weight) == 3 else np.ones(())
        for name, weight in problem.learned.items()
    }
    if joint:
        return problem.fixed, free
    fixed = {
        **problem.fixed,
        "active": np.isin(network.block_of, order[: stage + 1])[:, None] * 1.0,
    }
    return fixed | ({"remembering": np.zeros(())} if network.memory else {}), free


def stacked(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def _member(tree: Any, member: int | slice) -> Any:
    return jax.tree.map(lambda x: x[member], tree)


def _thinned(side: tuple[Ints, Ints], most: int) -> tuple[Ints, Ints]:
    kept = np.sort(np.random.default_rng(0).permutation(len(side[0]))[:most])
    return side[0][kept], side[1][kept]


def _padded(arrays: Sequence[Any]) -> Any:
    """Stacked, to a length that nearby sizes share, so that they share compiled code too."""
    longest = max(map(len, arrays))
    unit = 2 ** max(longest.bit_length() - 3, 6)
    padded = np.zeros(
        (len(arrays), -(-longest // unit) * unit, *arrays[0].shape[1:]), arrays[0].dtype
    )
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return jax.device_put(padded)


def _stacked_windows(sides: Sequence[tuple[Ints, Ints]]) -> dict[str, Any]:
    return {
        "origins": _padded([origins for origins, _ in sides]),
        "reach": _padded([reach for _, reach in sides]),
        "count": np.array([len(origins) for origins, _ in sides]),
    }


def stacked_samples(problems: list[Problem], sides: list[tuple[Ints, Ints]]) -> Samples:
    series = [each.series for each in problems]
    return Samples(
        inputs=_padded([each.inputs.values * each.input_gain for each in series]),
        targets=_padded([each.targets.values for each in series]),
        unexplained=np.array([each.unexplained for each in series]),
        **_stacked_windows(sides),
    )

"""What the network estimators share: their training settings, and the way from data to model."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, NonNegativeInt, PositiveFloat

from ..atomic import PathLike
from ..data.layout import Data, Layout, as_recordings
from ..data.recording import Recording
from ..models.estimator import Estimator
from ..numerics.arrays import windows_at
from ..numerics.memory import require_memory
from ..settings import Count, Whole
from .initial_weights import Widths, initial_weights
from .linear_start import LinearStart, linear_start
from .model import NetworkEmbedding
from .network import Activation, Network, is_learned
from .problem import Problem, Schedule
from .record import Record
from .series import Series

Layers = Annotated[
    tuple[Count, ...],
    BeforeValidator(
        lambda widths: (
            () if widths in (0, (0,)) else (widths,) if isinstance(widths, int) else widths
        )
    ),
]

_FEWEST_WINDOWS = 24
_SAMPLES_PER_STEP, _FEWEST_WINDOWS_PER_STEP, _MOST_WINDOWS_PER_STEP = 2048, 16, 256
# A second-order step costs the cube of the number of weights.
_SMALL_NETWORK, _FINISHING_WORK, _MOST_FINISHING_STEPS = 3000, 6e11, 400
_STEPS_BEFORE_FINISH, _STEPS_WITHOUT_FINISH = 1500, 6000
_FEW_INPUTS, _SMALL_LAYERS, _LARGE_LAYERS = 12, (20, 20), (64, 64)
_KEPT_STATES = 4096


class NetworkEstimator(Estimator):
    """Starts from the linear solution, and keeps whatever forecasts held-out data best."""

    costly = True
    fitted: ClassVar[type[NetworkEmbedding]]

    hidden: Layers | None = None
    """The widths of the hidden layers, such as (32, 16); () or 0 for none. By default two
    layers, sized to the data."""
    activation: Activation = "tanh"
    """Of every hidden layer: "tanh", "relu", "silu" or "linear"."""
    seed: NonNegativeInt = 0
    """For the first weights and the order of training: 0 or more."""
    steps: Whole | None = None
    """The most steps of Adam: 0 or more. By default 1,500 before a finish, and else 6,000."""
    finish: Whole | None = None
    """The most second-order steps after Adam: 0 or more. By default up to 400 for a network of
    under 3,000 weights, and else none."""
    batch_size: Count | None = None
    """Windows in a step of Adam. By default as many as hold about 2,000 samples."""
    learning_rate: PositiveFloat | None = None
    """Adam's largest step, above 0. By default from 0.02 for a small network down to 0.001."""

    @property
    @abstractmethod
    def network(self) -> Network: ...

    @abstractmethod
    def _widths(self) -> Widths: ...

    def fit(self, data: Data, *, checkpoint: PathLike | None = None) -> Any:
        """Fit one model to a recording, or to a sequence of them pooled.

        Progress is saved to the file ``checkpoint`` every few seconds. If that file exists,
        training resumes from it, and gives the model that an undisturbed fit would.
        """
        return self.fit_many([(self, data)], checkpoint=checkpoint)[0]

    @classmethod
    def fit_many(
        cls, jobs: Sequence[tuple[Any, Data]], *, checkpoint: PathLike | None = None
    ) -> list[Any]:
        """Models of one shape train as one batch, whatever their seeds, data and loss weights."""
        prepared = [estimator.prepare(as_recordings(data)) for estimator, data in jobs]
        problems = [problem for _, _, problem in prepared]

        from ..numerics.limits import spare_address_space
        from .checkpoint import Checkpoint
        from .training import train

        spare_address_space()
        records = train(problems, Checkpoint(checkpoint, problems))
        return [
            settled._model(layout, problem, record)
            for (settled, layout, problem), record in zip(prepared, records, strict=True)
        ]

    def restore(self, layout: Layout, arrays: Mapping[str, Any]) -> NetworkEmbedding:
        return self.fitted.from_arrays(self, layout, arrays)

    def _sized(self, recordings: list[Recording]) -> Self:
        """These settings, with the size of the latent space known."""
        return self

    def _posed(self, problem: Problem, start: LinearStart) -> Problem:
        """The problem, with what is particular to this estimator."""
        return problem

    def prepare(self, recordings: list[Recording]) -> tuple[Self, Layout, Problem]:
        """The settings with nothing left open, and what training needs."""
        layout, sized = Layout.shared_by(recordings), self._sized(recordings)
        network, delays = sized.network, getattr(self, "delays", 1)
        length = self.history_length + (network.dynamics != "none")
        windows = self._usable_windows(recordings, layout, length)
        needed = max(_FEWEST_WINDOWS, 12 * length, network.latent * (network.memory + 1) + 1)
        self._require_windows(windows, needed, "use a smaller model, or more data")
        require_memory(
            network.latent * (12 * network.latent + 6 * _KEPT_STATES),
            f"a latent space of {network.latent} coordinates",
            "use fewer",
        )
        series = Series.of(recordings, layout, delays, network.latent)
        start = linear_start(series, network)

        few = series.inputs.n_channels <= _FEW_INPUTS
        hidden = self.hidden if self.hidden is not None else _SMALL_LAYERS if few else _LARGE_LAYERS
        sized = sized.replace(hidden=hidden)
        widths = sized._widths()
        layers = [series.inputs.n_channels, *widths.encoder, *widths.decoder, *widths.step]
        require_memory(
            30 * (max(layers) * sorted(layers)[-2:][0] + max(layers) * _SAMPLES_PER_STEP),
            f"training layers of {max(layers)} units",
            "use narrower ones",
        )
        weights = initial_weights(series, start, network, widths, self.seed)
        horizon = min(getattr(self, "horizon", None) or start.horizon, len(series.inputs))
        training, held_out = series.split(network.memory, horizon)
        if not (len(training[0]) and len(held_out[0])):
            raise ValueError(
                f"{self!r} has too few usable windows to hold some out: give more data"
            )
        horizon = min(horizon, int(training[1].max()))
        problem = sized._posed(
            Problem(
                Schedule(network, horizon, 0, 0, 0),
                series,
                training,
                held_out,
                learned={name: each for name, each in weights.items() if is_learned(name)},
                fixed={name: each for name, each in weights.items() if not is_learned(name)},
                emphasis=np.array([1.0, 0.0, 0.0]),
                learning_rate=0.0,
                seed=self.seed,
            ),
            start,
        )
        settled = sized._scheduled(problem.size, horizon)
        assert settled.batch_size and settled.steps is not None and settled.finish is not None
        # The gradient keeps every layer's output at every step.
        require_memory(
            2 * settled.batch_size * (horizon + 1) * (sum(layers) + network.latent),
            f"a batch of {settled.batch_size} windows of {horizon + 1} samples",
            "lower batch_size or horizon",
        )
        rate = settled.learning_rate or 0.0
        schedule = Schedule(network, horizon, settled.batch_size, settled.steps, settled.finish)
        return settled, layout, replace(problem, schedule=schedule, learning_rate=rate)

    def _scheduled(self, size: int, horizon: int) -> Self:
        finish = self.finish
        if finish is None:
            finish = min(int(_FINISHING_WORK / size**3), _MOST_FINISHING_STEPS) * (
                size < _SMALL_NETWORK
            )
        require_memory(14.0 * size**2 * bool(finish), f"finishing {size} weights", "use finish=0")
        windows = np.clip(
            _SAMPLES_PER_STEP // (horizon + 1), _FEWEST_WINDOWS_PER_STEP, _MOST_WINDOWS_PER_STEP
        )
        steps = _STEPS_BEFORE_FINISH if finish else _STEPS_WITHOUT_FINISH
        changes = {
            "finish": finish,
            # Small networks need bold steps, or they settle in the first valley that they meet.
            "learning_rate": self.learning_rate or round(np.clip(0.6 / size**0.5, 1e-3, 0.02), 4),
            "steps": steps if self.steps is None else self.steps,
            "batch_size": self.batch_size or int(windows),
        }
        return self.replace(**changes, **({"horizon": horizon} if horizon else {}))

    def _model(self, layout: Layout, problem: Problem, record: Record) -> NetworkEmbedding:
        if not min(record.best_error, record.start_errors[0]) < np.inf:
            raise ValueError(f"training {self!r} diverged: lower learning_rate or horizon")
        weights = {name: np.array(each) for name, each in {**problem.fixed, **record.best}.items()}
        series, order = problem.series, self.network.memory + 1
        starts = series.inputs.windows(order)
        starts = np.sort(np.random.default_rng(0).permutation(starts)[:_KEPT_STATES])
        inputs = windows_at(series.inputs.values, starts, order) * series.input_gain
        states = self.network.encode(weights, inputs.reshape(-1, inputs.shape[-1]).T).T
        # A model file holds only finite numbers; no loss or error is negative.
        log = np.nan_to_num(record.history, nan=-1, posinf=-1)
        states = states.reshape(len(starts), order, -1)
        return self.fitted(self, layout, series.scaling, weights, log, states)

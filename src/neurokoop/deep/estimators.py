"""The network estimators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import NonNegativeFloat, model_validator

from ..data.recording import Recording
from ..models.coordinates import Rank
from ..models.linear.dmd import DMD
from ..settings import Count, Whole
from .base import Layers, NetworkEstimator
from .initial_weights import Widths
from .linear_start import LinearStart
from .model import KoopmanModel, NetworkEmbedding, NetworkModel
from .network import Network
from .problem import Problem


class Autoencoder(NetworkEstimator):
    """Nonlinear coordinates that reconstruct the data, with no dynamics. It starts from PCA."""

    name = "autoencoder"
    positional = ("latent",)
    fitted = NetworkEmbedding
    dynamic = False

    latent: Count
    """The number of latent coordinates: 1 or more."""
    decoder_hidden: Layers | None = None
    """The decoder's hidden widths; () or 0 makes it linear. By default the encoder's, mirrored."""
    residual: bool = True
    """Whether a linear path runs beside the hidden layers. If not, training starts at random."""

    @property
    def network(self) -> Network:
        return Network("none", self.latent, activation=self.activation)

    def _widths(self) -> Widths:
        hidden = self.hidden or ()
        decoder = hidden[::-1] if self.decoder_hidden is None else self.decoder_hidden
        return Widths(hidden, decoder, residual=self.residual)


class KoopmanAutoencoder(Autoencoder):
    """Nonlinear coordinates in which the dynamics are linear. It starts from DMD.

    ``"matrix"`` learns one free matrix. ``"spectral"`` advances each real coordinate and each
    pair on its own, at rates that a small network reads from the state, and so can follow a
    frequency that changes with amplitude. ``"stepwise"`` does too, but gives each its own
    encoder and learns them one at a time, most important first, before refining all together.
    """

    name = "koopman-autoencoder"
    fitted = KoopmanModel
    dynamic = True

    operator: Literal["spectral", "matrix", "stepwise"] = "spectral"
    """The form of the latent dynamics: "spectral", "matrix" or "stepwise"."""
    real: Whole | None = None
    """How many eigenvalues are real; the rest pair up. By default 0, or 1 if latent is odd."""
    horizon: Count | None = None
    """How many samples ahead to train on. By default as far as DMD can forecast, up to 50."""
    delays: Count = 1
    """How many samples the encoder sees at once: 1 or more."""
    memory: Whole = 0
    """How many earlier latent states add memory terms to the dynamics: 0 or more."""
    auxiliary: Literal["radius", "state"] | None = None
    """What each rate depends on: its own "radius", or the whole latent "state". By default the
    radius; but the state if there are delays and several rates, for "spectral"."""
    auxiliary_hidden: Layers = (12,)
    """The hidden widths of the network that gives the rates; () or 0 makes them constant."""
    reconstruction_weight: NonNegativeFloat = 0.1
    """In the loss, of the decoded encoding against the sample: 0 or more."""
    linearity_weight: NonNegativeFloat = 1.0
    """In the loss, of the rolled state against the later samples' encodings: 0 or more."""
    prediction_weight: NonNegativeFloat = 0.1
    """In the loss, of the decoded rolled state against the later samples: 0 or more."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.real is not None and (self.real > self.latent or (self.latent - self.real) % 2):
            raise ValueError(
                f"latent={self.latent} less real={self.real} must leave whole pairs: change either"
            )
        if self.operator == "stepwise" and self.auxiliary == "state":
            raise ValueError(
                '"stepwise" learns each rate before the whole state exists: use auxiliary="radius"'
            )
        if not self.reconstruction_weight + self.prediction_weight:
            raise ValueError(
                "with no weight on reconstruction or prediction the decoder cannot learn"
            )
        return self

    @property
    def history_length(self) -> int:
        return self.delays + self.memory

    @property
    def rates_see_state(self) -> bool:
        """A history can tell regimes apart, and the regime is in no pair's own radius."""
        if self.auxiliary is None:
            return self.operator == "spectral" and self.delays > 1 and self.network.blocks > 1
        return self.auxiliary == "state"

    @property
    def network(self) -> Network:
        return Network(
            "matrix" if self.operator == "matrix" else "spectral",
            self.latent,
            self.latent % 2 if self.real is None else self.real,
            self.memory,
            self.activation,
        )

    def _widths(self) -> Widths:
        return replace(
            super()._widths(),
            step=() if self.operator == "matrix" else self.auxiliary_hidden,
            step_sees_state=self.rates_see_state,
            encoder_per_block=self.operator == "stepwise",
        )

    def _posed(self, problem: Problem, start: LinearStart) -> Problem:
        emphasis = [self.reconstruction_weight, self.linearity_weight, self.prediction_weight]
        problem = replace(problem, emphasis=np.array(emphasis))
        if self.operator != "stepwise":
            return problem
        # A block matters by how much of the data it carries to the end of the horizon.
        carried = np.bincount(self.network.block_of, (start.decoder**2).sum(axis=0))
        lasting = np.exp(
            2 * np.minimum(start.fixed["exponents"][:, 0, 0], 0) * problem.schedule.horizon
        )
        return replace(problem, block_order=tuple(np.argsort(-carried * lasting).tolist()))


class NeuralFlow(NetworkEstimator):
    """A network that steps principal components forward. It starts from DMD.

    Its spectrum is that of the step's mean Jacobian over the training data.
    """

    name = "neural-flow"
    positional = ("rank",)
    fitted = NetworkModel

    rank: Rank = "auto"
    """How many principal components to keep, as for DMD."""
    horizon: Count | None = None
    """How many samples ahead to train on. By default as far as DMD can forecast, up to 50."""

    @property
    def network(self) -> Network:
        assert isinstance(self.rank, int)
        return Network("network", self.rank, activation=self.activation)

    def settled_for(self, cohort: Sequence[Recording], most: int | None = None) -> Self:
        return self.replace(rank=DMD(rank=self.rank).settled_for(cohort, most).rank)

    def _sized(self, recordings: list[Recording]) -> Self:
        return self.replace(rank=DMD(rank=self.rank).fit(recordings).rank)

    def _widths(self) -> Widths:
        return Widths((), (), step=self.hidden or ())

    def _posed(self, problem: Problem, start: LinearStart) -> Problem:
        stepping = {
            name: each for name, each in problem.learned.items() if name.startswith("step.")
        }
        components = {name: each for name, each in problem.learned.items() if name not in stepping}
        fixed = {**problem.fixed, **components}
        return replace(problem, learned=stepping, fixed=fixed, emphasis=np.array([0.0, 0.0, 1.0]))

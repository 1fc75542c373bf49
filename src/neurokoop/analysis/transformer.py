"""Recordings to features, for scikit-learn's pipelines."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..data.recording import Recording
from ..models.cohort import Cohort, Pooling
from ..models.estimator import Estimator
from ..numerics.arrays import Floats
from .features import mode_features, model_features


class DynamicsFeatures(TransformerMixin, BaseEstimator):
    """A row of features for each recording: those of ``study``, but for its scores.

    ``fit`` chooses any ``"auto"`` and learns the group's model from the training recordings alone,
    so cross-validation leaks nothing. ``X`` is a sequence of recordings; or, with ``dt``, of arrays
    ``(time, channel)``.
    """

    def __init__(
        self, estimator: Estimator, *, pooling: Pooling = "partial", dt: float | None = None
    ) -> None:
        self.estimator, self.pooling, self.dt = estimator, pooling, dt

    def fit(self, X: Sequence[Any], y: Any = None) -> Self:
        if self.pooling == "full" or not getattr(self.estimator, "dynamic", False):
            raise ValueError(
                'features need an estimator with dynamics, and pooling="partial" or "none"'
            )
        recordings = self._recordings(X)
        cohort = Cohort(estimator=self.estimator, pooling=self.pooling)
        self.cohort_ = cohort.fit(dict(enumerate(recordings))).without_people()
        self.feature_names_ = list(self._features(recordings[0]))
        return self

    def transform(self, X: Sequence[Any]) -> Floats:
        check_is_fitted(self)
        return np.array([list(self._features(each).values()) for each in self._recordings(X)])

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        return np.array(self.feature_names_, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _recordings(self, X: Sequence[Any]) -> list[Recording]:
        return [each if isinstance(each, Recording) else Recording(each, self.dt) for each in X]

    def _features(self, recording: Recording) -> dict[str, float]:
        model = self.cohort_.unshrunk(self.cohort_.adapt(recording), recording)
        modes = mode_features(self.cohort_, model) if self.pooling == "partial" else {}
        return model_features(model) | modes

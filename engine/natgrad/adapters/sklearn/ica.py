"""The ICA as a transformer."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from natgrad.adapters.sklearn.online import OnlineEstimator
from natgrad.errors import ChunkError
from natgrad.result import Array


class OnlineICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, OnlineEstimator):  # type: ignore[misc]
    """Independent components by `natgrad.ICA`, with the attributes of `FastICA`."""

    _least_rows = 8192

    def __init__(
        self,
        n_components: int | None = None,
        *,
        learning_rate: str = "auto",
        eta0: float = 0.001,
        shuffle: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Forget all that was learned, and learn from these rows."""
        super().fit(X)
        if not self.n_components_:
            raise ChunkError(f"found no component: X does not vary over its {self.n_samples_seen_} sample(s)")
        if flat := self.learner_.health()["set_aside"]:
            warnings.warn(f"features {flat} have no weight: they stay constant for too long", stacklevel=2)
        if self.n_components_ < (self.n_components or 0):
            message = f"n_components is {self.n_components}, but X holds only {self.n_components_}"
            warnings.warn(message, stacklevel=2)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """(samples, components): the sources."""
        return np.asarray((self._features(X) - self.mean_) @ self.components_.T)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """(samples, features): what these sources put on the features."""
        check_is_fitted(self)
        sources = check_array(X, dtype=np.float64)
        if sources.shape[1] != self.n_components_:
            raise ChunkError(f"expected {self.n_components_} components, got {sources.shape[1]}")
        return np.asarray(sources @ self.mixing_.T + self.mean_)

    def __sklearn_is_fitted__(self) -> bool:
        # A stream may begin with a single row, or with rows that are all alike.
        return self._started and self.n_components_ > 0

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _rows(self, X: ArrayLike, y: ArrayLike | None) -> Array:
        return np.asarray(validate_data(self, X, reset=not self._started, dtype=np.float64))

    def _settings(self) -> dict[str, Any]:
        return {"kind": "ica", "channels": self.n_features_in_, "components": self.n_components}

    def _publish(self, rows: Array) -> None:
        learned = self.learner_.learned()
        self.n_components_: int = self.learner_.health()["rank"]
        self.components_ = learned["unmixing"][: self.n_components_]
        self.mixing_ = learned["mixing"][:, : self.n_components_]
        if self.n_samples_seen_ == len(rows):
            self._total = np.zeros(rows.shape[1])
        # Row by row, so that the split does not show in the rounding.
        self._total = np.vstack([self._total, rows]).cumsum(axis=0)[-1].copy()
        self.mean_ = self._total / self.n_samples_seen_

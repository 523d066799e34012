"""How an estimator hands rows to its learner."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from natgrad.errors import ConfigError
from natgrad.registry import AnyLearner, create
from natgrad.result import Array


class OnlineEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """`fit` is `partial_fit` from nothing, and what is learned depends on the rows alone, not their split."""

    learning_rate: str
    eta0: float
    shuffle: bool
    random_state: Any

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Forget all that was learned, and learn from these rows."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        rows = self._rows(X, y)
        return self._learn(check_random_state(self.random_state).permutation(rows) if self.shuffle else rows)

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Go on learning from these rows, in their order."""
        return self._learn(self._rows(X, y))

    def __sklearn_is_fitted__(self) -> bool:
        return self._started

    @property
    def _started(self) -> bool:
        return hasattr(self, "learner_")

    def _learn(self, rows: Array) -> Self:
        if not self._started:
            self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            self._early_rows: Array | None = rows[:0]
            self.n_samples_seen_ = 0
        if self._early_rows is None:
            if (config := self.learner_.config.changed({"eta": self._eta()})) != self.learner_.config:
                self.learner_.update(eta=config.eta)
            self.learner_.process(rows)
        else:
            self._start_over(np.concatenate([self._early_rows, rows]))
        self.n_samples_seen_ += len(rows)
        self._publish(rows)
        return self

    def _start_over(self, rows: Array) -> None:
        """A new learner takes all rows so far: once if they are enough, or else in shuffled passes."""
        self.learner_: AnyLearner = create(self._settings() | {"eta": self._eta()})
        self._early_rows = rows if len(rows) < self._least_rows else None
        if self._early_rows is not None:
            passes = np.tile(np.arange(len(rows)), (-(-self._least_rows // len(rows)), 1))
            rows = rows[np.random.default_rng(self._seed).permuted(passes, axis=1).ravel()]
        self.learner_.process(rows)

    def _eta(self) -> dict[str, Any]:
        match self.learning_rate:
            case "auto":
                return {"rule": "auto"}
            case "invscaling":
                return {"rule": "inverse_time"}
            case "constant":
                return {"rule": "constant", "value": self.eta0}
        raise ConfigError(f"learning_rate must be auto, invscaling or constant, got {self.learning_rate!r}")

    def _features(self, X: ArrayLike) -> Array:
        """The checked input of a method that applies what was learned."""
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False, dtype=np.float64))

    @property
    @abstractmethod
    def _least_rows(self) -> int:
        """One pass over fewer rows would end in the learner's warm-up, or soon after it."""

    @abstractmethod
    def _rows(self, X: ArrayLike, y: ArrayLike | None) -> Array:
        """The checked input, as the learner's rows."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """The learner's config, but for η."""

    @abstractmethod
    def _publish(self, rows: Array) -> None:
        """Set the fitted attributes, now that the learner has taken `rows` too."""

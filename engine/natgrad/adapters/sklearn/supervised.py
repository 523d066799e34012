"""The perceptron and the MLP as predictors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from natgrad.adapters.sklearn.online import OnlineEstimator
from natgrad.errors import ChunkError, ConfigError
from natgrad.result import Array


class _Regressor(RegressorMixin, OnlineEstimator):  # type: ignore[misc]
    def _rows(self, X: ArrayLike, y: ArrayLike | None) -> Array:
        checked = validate_data(self, X, y, reset=not self._started, dtype=np.float64, y_numeric=True)
        return np.column_stack(checked).astype(np.float64, copy=False)


class _Perceptron(OnlineEstimator):
    _least_rows = 2048

    def __init__(
        self,
        *,
        metric: str = "recursive",
        learning_rate: str = "auto",
        eta0: float = 0.001,
        shuffle: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.metric = metric
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.shuffle = shuffle
        self.random_state = random_state

    def _settings(self) -> dict[str, Any]:
        return {"kind": "perceptron", "inputs": self.n_features_in_, "metric": self.metric}


class PerceptronRegressor(_Regressor, _Perceptron):
    """Linear regression by `natgrad.Perceptron`, with the attributes of `LinearRegression`."""

    def predict(self, X: ArrayLike) -> Array:
        return np.asarray(self._features(X) @ self.coef_ + self.intercept_)

    def _publish(self, rows: Array) -> None:
        learned = self.learner_.learned()
        self.coef_, self.intercept_ = learned["weights"], float(learned["bias"])


class PerceptronClassifier(ClassifierMixin, _Perceptron):  # type: ignore[misc]
    """Two classes by a logistic `natgrad.Perceptron`, with the attributes of `LogisticRegression`."""

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None, classes: ArrayLike | None = None) -> Self:
        """Go on learning from these rows. The first call needs `classes`, unless `y` has both."""
        return self._learn(self._rows(X, y, classes))

    def decision_function(self, X: ArrayLike) -> Array:
        """The log-odds of `classes_[1]`."""
        return np.asarray(self._features(X) @ self.coef_[0] + self.intercept_)

    def predict_proba(self, X: ArrayLike) -> Array:
        return np.asarray(np.exp(-np.logaddexp(0, np.outer(self.decision_function(X), [1, -1]))))

    def predict(self, X: ArrayLike) -> Array:
        second = self.decision_function(X) > 0
        return np.asarray(self.classes_[second.astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _rows(self, X: ArrayLike, y: ArrayLike | None, classes: ArrayLike | None = None) -> Array:
        features, labels = validate_data(self, X, y, reset=not self._started, dtype=np.float64)
        check_classification_targets(labels)
        named = np.unique(labels if classes is None else classes)
        if not self._started:
            if len(named) == 1:
                raise ChunkError("expected two classes, got 1 class; partial_fit takes both as `classes`")
            if len(named) != 2:
                raise ChunkError(
                    f"Only binary classification is supported. For {len(named)} classes, "
                    "wrap this estimator in OneVsRestClassifier."
                )
            self.classes_: Array = named
        if unknown := {*named.tolist(), *labels.tolist()} - set(self.classes_.tolist()):
            raise ChunkError(f"expected the classes {self.classes_.tolist()}, got {unknown.pop()!r}")
        return np.column_stack([features, labels == self.classes_[1]])

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"activation": "logistic"}

    def _publish(self, rows: Array) -> None:
        learned = self.learner_.learned()
        self.coef_, self.intercept_ = learned["weights"][None], learned["bias"][None]


class MLPRegressor(_Regressor):
    """Regression by `natgrad.MLP`, with the attributes of scikit-learn's `MLPRegressor` under `tanh`."""

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (8,),
        *,
        learning_rate: str = "auto",
        eta0: float = 0.001,
        shuffle: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.shuffle = shuffle
        self.random_state = random_state

    def predict(self, X: ArrayLike) -> Array:
        hidden = np.tanh(self._features(X) @ self.coefs_[0] + self.intercepts_[0])
        return np.asarray(hidden @ self.coefs_[1][:, 0] + self.intercepts_[1])

    @property
    def _least_rows(self) -> int:
        # The warm-up takes 3 rows for each feature.
        return max(512, 4 * int(self.n_features_in_))

    def _settings(self) -> dict[str, Any]:
        sizes = np.ravel(self.hidden_layer_sizes).tolist()
        if len(sizes) != 1:
            raise ConfigError(f"hidden_layer_sizes must give one layer, got {self.hidden_layer_sizes!r}")
        return {"kind": "mlp", "inputs": self.n_features_in_, "hidden": sizes[0], "seed": self._seed}

    def _publish(self, rows: Array) -> None:
        learned = self.learner_.learned()
        # The bipolar sigmoid is tanh(u / 2).
        self.coefs_ = [learned["hidden_weights"].T / 2, learned["output_weights"][:, None]]
        self.intercepts_ = [learned["hidden_bias"] / 2, learned["output_bias"][None]]

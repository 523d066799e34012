"""The estimators behave as scikit-learn's own, and learn what its batch estimators do."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import natgrad
from benchmarks.measures import cross_talk
from natgrad.adapters.sklearn import MLPRegressor, OnlineICA, PerceptronClassifier, PerceptronRegressor

ESTIMATORS = [OnlineICA(), PerceptronRegressor(), PerceptronClassifier(), MLPRegressor()]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
MIXING = np.array([[1.0, 0.6, -0.4], [0.5, -1.0, 0.3], [0.2, 0.7, 1.0]])


def mixture(rows, seed=0):
    return np.random.default_rng(seed).laplace(size=(rows, 3)) @ MIXING.T + [5, -20, 100]


def problem(rows, seed=0):
    """Features, a noisy linear target, and its sign, which suits every estimator."""
    x = mixture(rows, seed)
    y = (x - [5, -20, 100]) @ [1, -0.5, 0.25] + np.random.default_rng(seed + 100).logistic(0, 0.5, rows)
    return x, y, (y > 0).astype(int)


def applied(estimator, x):
    methods = ("transform", "decision_function", "predict")
    return next(getattr(estimator, name) for name in methods if hasattr(estimator, name))(x)


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_checks_pass(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Or the array API's check is skipped.
    check(estimator)


@each_estimator
def test_column_names_are_kept_and_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@each_estimator
@pytest.mark.parametrize("cuts", [[1, 2, 30, 60], [1, 300, 511, 512, 2047, 2049, 8191, 8192, 8193, 10_000]])
def test_partial_fit_over_any_split_equals_fit_even_through_pickles(estimator, cuts):
    x, _, labels = problem(cuts[-1])
    named = {"classes": [0, 1]} if hasattr(estimator, "predict_proba") else {}
    pieces = clone(estimator)
    for part in np.split(np.arange(len(x)), cuts[:-1]):
        pieces = pickle.loads(pickle.dumps(pieces.partial_fit(x[part], labels[part], **named)))
    assert pieces.n_samples_seen_ == len(x)
    assert np.array_equal(applied(pieces, x), applied(clone(estimator).fit(x, labels), x))


@each_estimator
def test_applying_changes_nothing_and_ignores_the_order_of_rows(estimator):
    x, _, labels = problem(9000)
    fitted = clone(estimator).fit(x, labels)
    before = pickle.dumps(fitted)
    np.testing.assert_allclose(applied(fitted, x[::-1])[::-1], applied(fitted, x), atol=1e-10)
    assert pickle.dumps(fitted) == before


def test_the_ica_has_the_weights_of_the_library_and_separates():
    x = mixture(10_000)
    ica, learner = OnlineICA().fit(x), natgrad.ICA(3)
    learner.process(x)
    assert np.array_equal(ica.components_, learner.unmixing)
    assert cross_talk(ica.components_, MIXING) < -30
    np.testing.assert_allclose(ica.transform(x).mean(axis=0), 0, atol=1e-9)
    np.testing.assert_allclose(ica.inverse_transform(ica.transform(x)), x)


def test_the_ica_separates_tens_of_rows():
    sources = np.random.default_rng(0).uniform(-1, 1, size=(80, 3))
    assert cross_talk(OnlineICA().fit(sources @ MIXING.T).components_, MIXING) < -12


def test_the_ica_gives_no_more_components_than_there_are():
    x = mixture(500) @ np.random.default_rng(1).normal(size=(3, 5))
    with pytest.warns(UserWarning, match="holds only 3"):
        ica = OnlineICA(4).fit(x)
    assert ica.components_.shape == ica.mixing_.T.shape == (3, 5)
    np.testing.assert_allclose(ica.inverse_transform(ica.transform(x)), x, atol=1e-4)
    with pytest.raises(ValueError, match="expected 3 components, got 5"):
        ica.inverse_transform(x)


def test_the_ica_warns_of_a_feature_that_it_leaves_out():
    x = np.column_stack([mixture(1000), np.zeros(1000)])
    with pytest.warns(UserWarning, match=r"features \[3\] have no weight"):
        assert OnlineICA().fit(x).n_components_ == 3


def test_the_ica_refuses_rows_that_do_not_vary():
    with pytest.raises(ValueError, match="does not vary over its 20 sample"):
        OnlineICA().fit(np.ones((20, 3)))
    with pytest.raises(NotFittedError):
        OnlineICA().partial_fit(np.ones((1, 3))).transform(np.ones((1, 3)))


@pytest.mark.parametrize("rows", [20, 5000])
def test_the_linear_unit_is_near_least_squares(rows):
    x, y, _ = problem(rows)
    ours, theirs = PerceptronRegressor().fit(x, y), LinearRegression().fit(x, y)
    assert np.std(ours.predict(x) - theirs.predict(x)) < 0.1 * np.std(y - theirs.predict(x))


@pytest.mark.parametrize("rows", [60, 5000])
def test_the_classifier_is_near_logistic_regression(rows):
    x, _, labels = problem(rows)
    ours, theirs = PerceptronClassifier().fit(x, labels), LogisticRegression(C=1e6, max_iter=2000)
    assert np.abs(ours.predict_proba(x) - theirs.fit(x, labels).predict_proba(x)).mean() < 0.02


def test_shuffling_lets_rows_sorted_by_class_be_learned_one_class_against_the_rest():
    labels = np.repeat(["a", "b", "c"], 1000)
    x = np.repeat(np.eye(3) * 5, 1000, axis=0) + np.random.default_rng(0).normal(size=(3000, 3))
    assert OneVsRestClassifier(PerceptronClassifier(shuffle=True)).fit(x, labels).score(x, labels) > 0.99


def test_a_class_that_was_not_named_is_refused():
    classifier = PerceptronClassifier().partial_fit([[0.0]], ["no"], classes=["no", "yes"])
    with pytest.raises(ValueError, match="got 'maybe'"):
        classifier.partial_fit([[1.0]], ["maybe"])
    assert classifier.n_samples_seen_ == 1


@pytest.mark.parametrize("rows", [30, 3000])
def test_the_mlp_learns_a_curve_and_predicts_as_its_learner_does(rows):
    random = np.random.default_rng(0)
    x, unseen = random.uniform(0, 300, size=(rows, 1)), np.linspace(20, 280, 100)[:, None]
    network = MLPRegressor().fit(x, np.sin(x[:, 0] / 50) + 0.05 * random.normal(size=rows))
    assert network.score(unseen, np.sin(unseen[:, 0] / 50)) > 0.98
    own = network.learner_.process(np.column_stack([unseen, np.full(100, np.nan)])).signals[:, 0]
    np.testing.assert_allclose(network.predict(unseen), own, atol=1e-6)


def test_a_wide_mlp_gets_past_its_warm_up():
    x = np.random.default_rng(0).normal(size=(520, 200))
    assert MLPRegressor(1).fit(x, x[:, 0]).score(x, x[:, 0]) > 0.5


def test_a_pipeline_carries_data_frames_and_names():
    x, y, _ = problem(1000)
    frame = pd.DataFrame(x, columns=["a", "b", "c"])
    pipeline = make_pipeline(OnlineICA(), PerceptronRegressor()).set_output(transform="pandas").fit(frame, y)
    assert pipeline[-1].feature_names_in_.tolist() == ["onlineica0", "onlineica1", "onlineica2"]
    assert pipeline.score(frame, y) == pytest.approx(LinearRegression().fit(x, y).score(x, y), abs=0.005)


def test_the_learning_rate_may_change_between_calls():
    x, y, _ = problem(3000)
    unit = PerceptronRegressor(learning_rate="invscaling").fit(x, y)
    assert unit.learner_.eta == pytest.approx(1 / 3000, rel=0.01)
    assert unit.set_params(learning_rate="constant", eta0=0.02).partial_fit(x, y).learner_.eta == 0.02


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (MLPRegressor((4, 4)), "one layer"),
        (PerceptronRegressor(learning_rate="optimal"), "auto, invscaling or constant"),
        (OnlineICA(4), "4 components cannot come from 3"),
    ],
)
def test_a_bad_parameter_is_explained_and_leaves_nothing_fitted(estimator, message):
    x, y, _ = problem(20)
    with pytest.raises(ValueError, match=message):
        estimator.fit(x, y)
    with pytest.raises(NotFittedError):
        applied(estimator, x)

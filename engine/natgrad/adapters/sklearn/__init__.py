"""scikit-learn estimators over the ICA, the perceptron and the MLP."""

from natgrad.adapters.extras import from_extra

with from_extra("sklearn"):
    from natgrad.adapters.sklearn.ica import OnlineICA
    from natgrad.adapters.sklearn.supervised import MLPRegressor, PerceptronClassifier, PerceptronRegressor

__all__ = ["MLPRegressor", "OnlineICA", "PerceptronClassifier", "PerceptronRegressor"]

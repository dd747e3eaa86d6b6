import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA

from tests.detect.signals import healthy, names
from worker.detect import CorrelationPCA, Detector
from worker.detect.settings import ModelSettings

MEASURES = ["standardized", "euclidean", "squared", "weighted"]


def frozen(values, **model):
    detector = Detector(names(values.shape[1]), ModelSettings(**model))
    detector.fit(values)
    return detector


def test_two_feature_example():
    rows = np.random.RandomState(47).multivariate_normal([5, 10], [[10, 3], [3, 1]], 100)
    rows = np.vstack([rows, [(5, 12), (-2.5, 2), (10, 14)]])
    reconstructed = [
        (7.6611491, 11.14965863),
        (2.66524339, 9.02799825),
        (8.36706998, 11.44944899),
        (7.96387464, 11.27822006),
        (5.59859543, 10.27373369),
    ]
    assert_allclose(CorrelationPCA.fit(rows, 1).reconstruct(rows[:5]), reconstructed, atol=1e-8)

    detector = frozen(rows, components=1, error="euclidean", percentile=95)
    verdicts = detector.process(rows, detail=True)
    assert_allclose(verdicts.reconstructed[:5], reconstructed, atol=1e-8)
    assert_allclose(verdicts.threshold, 1.44551701, atol=1e-8)
    assert verdicts.alert_rows.tolist() == [27, 37, 60, 100, 101, 102]
    assert_allclose(verdicts.error[-3:], [2.53328632, 6.18385098, 2.3754429], atol=1e-8)


def test_iris_example():
    """The figures are those of Uwe Menzel's 2023 tutorial on PCA."""
    iris = load_iris().data
    full = CorrelationPCA.fit(iris, 4)
    signs = np.sign(full.project(iris[0])) * [-1, -1, 1, 1]
    assert_allclose(
        (full.components * signs[:, None])[:2],
        [
            [0.5210659, -0.2693474, 0.5804131, 0.5648565],
            [-0.37741762, -0.92329566, -0.02449161, -0.06694199],
        ],
        atol=1e-7,
    )
    projected = full.project(iris) * signs
    assert_allclose(projected[0], [-2.257141, -0.4784238, 0.1272796, 0.02408751], atol=1e-6)
    assert_allclose(full.reconstruct(iris), iris, atol=1e-13)

    model = CorrelationPCA.fit(iris, 2, error="squared", rescale=True)
    rebuilt = model.reconstruct(iris)
    assert_allclose(rebuilt[0], [4.985065, 3.516946, 1.447137, 0.2196907], atol=1e-6)
    assert_allclose([rebuilt.mean(0), rebuilt.std(0)], [iris.mean(0), iris.std(0)])
    streamed = frozen(iris, components=2, error="squared", rescale=True).process(iris).error
    for errors in model.error(iris), streamed:
        assert_allclose(
            [*np.percentile(errors, [0, 25, 50, 75, 100]), errors.mean()],
            [0.002096, 0.037254, 0.086025, 0.197888, 0.737684, 0.144046],
            atol=1e-6,
        )
        worst = np.argsort(-errors)[:5]
        assert (worst + 1).tolist() == [107, 101, 115, 137, 149]
        assert_allclose(
            errors[worst], [0.7376841, 0.7197136, 0.6694112, 0.5920851, 0.5788424], atol=1e-7
        )
    assert_allclose(
        projected[worst, 2], [-0.9835981, -1.0020441, -1.0005177, -0.9426957, -0.9302787], atol=1e-7
    )


@pytest.mark.parametrize(("width", "components"), [(2, 1), (7, 3), (7, 0.6), (30, 0.9)])
def test_agrees_with_scikit_learn(width, components):
    random = np.random.default_rng(width)
    rows = random.normal(size=(300, width)) @ random.normal(size=(width, width)) * 50 + 1000
    scaled = (rows - rows.mean(0)) / rows.std(0, ddof=1)
    reference = PCA(components, svd_solver="full").fit(scaled)
    residual = scaled - reference.inverse_transform(reference.transform(scaled))

    model = CorrelationPCA.fit(rows, components)
    assert_allclose(model.variances[: reference.n_components_], reference.explained_variance_)
    assert_allclose(model.variance_kept, reference.explained_variance_ratio_.sum())
    assert_allclose(abs(model.project(rows)), abs(reference.transform(scaled)), atol=1e-9)
    assert_allclose(model.error(rows), (residual**2).sum(1))


def test_weighted_error_is_the_mahalanobis_distance_whatever_the_components():
    random = np.random.default_rng(0)
    rows = random.normal(size=(5000, 4)) + random.normal(size=(5000, 1))
    centred = rows - rows.mean(0)
    distance = (centred @ np.linalg.inv(np.cov(rows.T)) * centred).sum(1)
    for components in 1, 3:
        error = CorrelationPCA.fit(rows, components, error="weighted").error(rows)
        assert_allclose(error, distance, rtol=0.03)  # The floor under each variance.


@pytest.mark.parametrize("error", MEASURES)
@pytest.mark.parametrize("rescale", [False, True])
def test_a_frozen_detector_is_the_plain_method(error, rescale):
    rows = healthy(900) * np.logspace(-2, 3, 8)
    model = CorrelationPCA.fit(rows[:300], 2, error=error, rescale=rescale)
    verdicts = frozen(rows[:300], components=2, error=error, rescale=rescale).process(rows)
    assert_allclose(verdicts.error, model.error(rows), rtol=1e-8)
    assert_allclose(verdicts.threshold, np.percentile(model.error(rows[:300]), 99), rtol=1e-8)
    blame = verdicts.alert_blame
    assert_allclose(blame.expected, model.reconstruct(rows[verdicts.alert_rows]))
    assert_allclose(blame.shares.sum(1), 1)


def test_a_share_of_variance_never_keeps_every_component():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    assert len(CorrelationPCA.fit(rows, 0.999).components) == 2


@pytest.mark.parametrize("error", MEASURES)
def test_constant_and_duplicate_features_give_finite_errors(error):
    rows = healthy(200)
    rows[:, 0], rows[:, 1], rows[:, 2] = 0, 21.37, rows[:, 3]
    model = CorrelationPCA.fit(rows, 7, error=error, rescale=True)
    moved = rows[0] + np.eye(8)[1]
    assert model.error(rows).max() < model.error(moved) < np.inf


@pytest.mark.parametrize(
    ("rows", "components", "cause"),
    [
        ([[1, 2]], 1, "two rows"),
        ([[1, 2], [3, np.nan]], 1, "missing"),
        ([[1, 2], [3, 5]], 3, "3 components of 2"),
        ([[1, 2], [3, 5]], 1.5, "whole number"),
    ],
)
def test_fit_names_what_is_wrong(rows, components, cause):
    with pytest.raises(ValueError, match=cause):
        CorrelationPCA.fit(rows, components)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from hepnb import InputError, parzen_log_density
from hepnb.methods.kernels import MOST_ROWS, Cloud

LADDERS = [
    0.2 * np.sqrt(2) ** np.arange(7),
    0.004 * np.sqrt(2) ** np.arange(20),
    [1.3, 0.001, 0.07],
]


def direct(train, query, widths, weight=None):
    weight = np.ones(len(train)) if weight is None else weight
    squared = cdist(query, train, "sqeuclidean")
    sums = [logsumexp(-squared / (2 * h**2), axis=1, b=weight / weight.sum()) for h in widths]
    return np.transpose(sums) - train.shape[1] * np.log(np.sqrt(2 * np.pi) * np.array(widths))


@pytest.mark.parametrize("d", [2, 10, 20])
@pytest.mark.parametrize("widths", LADDERS)
@pytest.mark.parametrize("offset", [0, 1e7])
def test_agrees_with_a_log_sum_exp(d, widths, offset):
    rng = np.random.default_rng(d)
    train, query = rng.normal(offset, size=(1700, d)), rng.normal(offset, size=(150, d))
    train[:300] += 1e4
    query[:5] = train[:5] + 0.01
    query[5:8] -= [[10], [50], [300]]
    query[8] = train[-1]
    found = parzen_log_density(train, query, widths)
    np.testing.assert_allclose(found, direct(train, query, widths), atol=1e-3, rtol=0)


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 1600), st.integers(-20, 20))
def test_any_shape_unit_and_weights(seed, d, rows, decade):
    rng, unit = np.random.default_rng(seed), 10.0**decade
    train, query = unit * rng.normal(size=(rows, d)), unit * rng.normal(size=(5, d))
    widths, weight = unit * rng.uniform(0.05, 2, 3), rng.lognormal(0, 3, rows)
    found = parzen_log_density(train, query, widths, weight)
    np.testing.assert_allclose(found, direct(train, query, widths, weight), atol=1e-3, rtol=0)


def test_leaving_a_group_out_equals_removing_it():
    points = np.random.default_rng(0).normal(size=(2000, 3))
    group = np.arange(2000) // 100
    cloud, queries, own = Cloud(points, np.ones(2000), group), points[760:780], group[760:780]
    rest = points[group != 7]
    found = cloud.parzen(queries, np.array([0.1, 0.5]), own)
    np.testing.assert_allclose(found, direct(rest, queries, [0.1, 0.5]), atol=1e-3)
    np.testing.assert_allclose(
        cloud.neighbours(queries, 9, own)[0], KDTree(rest).query(queries, 9)[0]
    )


@pytest.mark.parametrize(("dimensions", "together"), [(3, 1), (3, 4), (3, 40), (9, 4)])
def test_neighbours_leave_out_each_querys_own_group(dimensions, together):
    points = np.random.default_rng(0).normal(size=(1000, dimensions))
    group = np.arange(1000) // together
    every = np.where(group[:, None] == group, np.inf, cdist(points, points))
    distance, index = Cloud(points, np.ones(1000), group).neighbours(points, 7, group)
    np.testing.assert_array_equal(index, every.argsort()[:, :7])
    np.testing.assert_allclose(distance, np.sort(every)[:, :7])


def test_the_knn_density_is_unbiased():
    rng = np.random.default_rng(0)
    cloud = Cloud(rng.normal(size=(20_000, 2)), np.ones(20_000), np.arange(20_000))
    queries = rng.uniform(-1.5, 1.5, (5000, 2))
    truth = stats.multivariate_normal(np.zeros(2)).pdf(queries)
    ratios = np.exp(cloud.knn(queries, np.array([5, 20]))) / truth[:, None]
    np.testing.assert_allclose(ratios.mean(axis=0), 1, atol=0.03)


@pytest.mark.parametrize(
    ("train", "widths", "message"),
    [
        (np.zeros((MOST_ROWS + 1, 2)), [1], "at most 500,000"),
        ([[0, np.nan]], [1], "finite"),
        ([[0, 0, 0]], [1], "3 columns"),
        ([[0, 0]], [0], "positive"),
    ],
)
def test_bad_input_is_refused(train, widths, message):
    with pytest.raises(InputError, match=message):
        parzen_log_density(train, [[0, 0]], widths)

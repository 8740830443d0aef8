"""`parzen_log_density` at seven widths against seven calls of scipy's `gaussian_kde`."""

import timeit

import numpy as np
from scipy.stats import gaussian_kde
from timing import peak_gb, report, timed

import hepnb

rng = np.random.default_rng(0)
x = rng.normal(size=(100_000, 10))
model = hepnb.ParzenClassifier(metric="mahalanobis").fit(x, x[:, 0] > rng.normal(size=len(x)))
seconds = timed(model.leave_one_out_proba)[1]
print(f"leave-one-out, 100,000 rows: {seconds:.1f} s, {peak_gb():.2f} GB")


def compare(name, train, query, widths):
    theirs = timed(lambda: [gaussian_kde(train.T, width)(query.T) for width in widths])[1]
    times = timeit.repeat(lambda: hepnb.parzen_log_density(train, query, widths), number=1)
    report(f"Parzen {len(train):,}² × {train.shape[1]}, {name}", theirs, np.median(times))


for shape in [(10_000, 10), (1_000, 3), (3_000, 30)]:
    points = rng.normal(size=(2, *shape))
    compare("ratio √2", *points, 0.2 * np.sqrt(2) ** np.arange(7))
    compare("arbitrary", *points, np.linspace(0.2, 1.7, 7))

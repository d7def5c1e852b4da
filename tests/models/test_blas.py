"""Linear algebra runs on one thread, and the caller gets its own setting back."""

import numpy as np
import pytest
import scipy.linalg.lapack
from threadpoolctl import ThreadpoolController

import admixk


@pytest.fixture
def blas_threads():
    """Allows BLAS two threads, and gives a function that returns what its libraries are now allowed."""
    libraries = ThreadpoolController().select(user_api="blas")
    if not libraries.info():
        pytest.skip("this BLAS cannot be limited")
    with libraries.limit(limits=2):
        yield lambda: {library["num_threads"] for library in libraries.info()}


@pytest.mark.parametrize(
    ("work", "module", "function"),
    [
        (lambda g: admixk.construct(g, 1, folds=2, samples=6), scipy.linalg.lapack, "dpotrf"),
        (lambda g: admixk.spacemix(g, samples=6), scipy.linalg.lapack, "dpotrf"),
        (admixk.isolation_by_distance, np, "corrcoef"),
        (lambda g: admixk.sweep(g, 1, starts=1, folds=0), np, "triu"),
        (lambda g: admixk.diagnose(g, admixk.sweep(g, 2, starts=1, folds=0), refit=False), np.linalg, "svd"),
    ],
    ids=["construct", "spacemix", "isolation_by_distance", "answer", "diagnose"],
)
def test_algebra_runs_on_one_thread(blas_threads, monkeypatch, work, module, function):
    g = admixk.simulate.islands(30, 200, 2)
    original = getattr(module, function)
    seen = set()

    def spy(*arguments, **options):
        seen.update(blas_threads())
        return original(*arguments, **options)

    monkeypatch.setattr(module, function, spy)
    work(g)
    assert seen == {1}
    assert blas_threads() == {2}

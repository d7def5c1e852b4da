import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

import admixk
from admixk import AdmixkError, Admixture

CHECKS_THAT_CANNOT_APPLY = {
    "check_positive_only_tag_during_fit": (
        "It wants negative values all accepted or all refused, but -1, and only -1, is a missing call."
    ),
}

with warnings.catch_warnings():
    # Inheriting from BaseEstimator would make scikit-learn a dependency.
    warnings.filterwarnings("ignore", "Estimator Admixture does not inherit")
    # The tags make the checks round their data to whole numbers, and this ploidy admits the largest of them.
    with_scikit_learns_checks = parametrize_with_checks(
        [Admixture(2, threads=1, ploidy=20)],
        expected_failed_checks=lambda _: CHECKS_THAT_CANNOT_APPLY,
    )


@with_scikit_learns_checks
def test_it_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def three():
    return admixk.simulate.discrete(90, 600, 3, missing=0.03, seed=4)


def test_it_is_fit_and_project_under_other_names(three):
    model, fit = Admixture(3).fit(three.to_array()), admixk.fit(three, 3)
    order = np.abs(model.components_[:, None] - fit.p).sum(axis=2).argmin(axis=1)
    assert np.array_equal(model.components_, fit.p[order]) and model.n_features_in_ == 600
    assert np.array_equal(Admixture(3).fit_transform(three), fit.q[:, order])
    back = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(back.transform(three.to_array()[:2]), fit.q[:2, order], atol=1e-3)


def test_it_chooses_k_from_a_range(three):
    assert Admixture(range(1, 6)).fit(three).get_feature_names_out().tolist() == [
        f"cluster_{c}" for c in (1, 2, 3)
    ]


def test_the_score_at_one_cluster_is_the_binomial_likelihood(three):
    from scipy.stats import binom

    training, new = three.to_array()[::2], three.to_array()[1::2]
    p = (45 * np.ma.masked_less(training, 0).mean(axis=0).filled() / 2 + 0.25) / 45.5
    assert Admixture(1).fit(training).score(new) == pytest.approx(
        binom.logpmf(new, 2, p)[new >= 0].mean(), 1e-5
    )


def test_a_grid_search_finds_the_true_k(three):
    search = GridSearchCV(Admixture(), {"k": [1, 2, 3, 4, 6]}, cv=KFold(3, shuffle=True, random_state=0))
    assert search.fit(three.to_array()).best_params_ == {"k": 3}


def test_it_works_with_clone_and_pipeline(three):
    counts, sources = three.to_array()[:60], three.individuals["population"][:60].to_numpy()
    pipeline = make_pipeline(Admixture(2, seed=5), LogisticRegression()).set_params(admixture__k=3)
    assert pipeline.fit(counts[::2], sources[::2]).score(counts[1::2], sources[1::2]) == 1
    check_is_fitted(pipeline[0])
    fresh = clone(pipeline[0])
    assert fresh.get_params() == {
        "k": 3,
        "starts": 1,
        "seed": 5,
        "threads": None,
        "memory": None,
        "ploidy": None,
    }
    with pytest.raises(AdmixkError, match="not fitted"):
        fresh.transform(counts)
    assert make_pipeline(fresh).fit(counts).transform(counts).shape == (60, 3)


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_a_pipeline_can_ask_for_frames(three, kind):
    frame = clone(make_pipeline(Admixture(2)).set_output(transform=kind)).fit_transform(three.to_array())
    assert type(frame).__module__.startswith(kind) and list(frame.columns) == ["cluster_1", "cluster_2"]
    assert np.array_equal(frame.to_numpy(), Admixture(2).fit_transform(three))


def test_other_loci_and_parameters_are_refused(three):
    with pytest.raises(AdmixkError, match=r"599.*600"):
        Admixture(2).fit(three.to_array()).transform(three.to_array()[:, 1:])
    with pytest.raises(AdmixkError, match="no parameter clusters"):
        Admixture().set_params(clusters=3)


def test_counts_may_have_another_ploidy(three):
    counts = np.where(three.to_array() < 0, -1, 2 * three.to_array())
    tetraploids = admixk.Genotypes.from_array(counts, ploidy=4)
    model = Admixture(3, ploidy=4).fit(counts)
    expected = Admixture(3).fit(tetraploids)
    assert np.array_equal(model.transform(counts), expected.transform(tetraploids))
    assert model.score(counts) == expected.score(tetraploids)
    with pytest.raises(AdmixkError, match="own ploidy"):
        model.fit(tetraploids)


def test_importing_admixk_does_not_import_scikit_learn():
    script = "import sys; from admixk import Admixture; print('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


def test_it_needs_no_scikit_learn():
    script = (
        "import sys, admixk; sys.modules['sklearn'] = None; g = admixk.simulate.discrete();"
        " print(admixk.Admixture(2).fit(g).score(g) < 0)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "True\n"

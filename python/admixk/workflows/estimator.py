"""The admixture model as a scikit-learn estimator, which needs no scikit-learn."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, fields
from importlib import import_module
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk.arguments import one_of
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError, listing
from admixk.io.frames import is_frame
from admixk.work.forking import protect
from admixk.workflows.projecting import held_out_likelihood, project
from admixk.workflows.result import SweepResult
from admixk.workflows.sweep import fit_only, sweep

OUTPUTS = ("default", "pandas", "polars")


class NotFittedError(AdmixkError, AttributeError):
    """Like scikit-learn's own, it is both a `ValueError` and an `AttributeError`."""


class NotNumericError(AdmixkError, TypeError):
    """scikit-learn expects a `TypeError` for an array of objects that are not numbers."""


@dataclass(eq=False)
class Admixture:
    """The admixture model as a transformer, from genotypes to ancestry proportions.

    `X` is `Genotypes`, or anything that `Genotypes.from_array` takes.

    Args:
        k: The number of clusters. One number gives the textbook fit of every individual and locus, with no
            verdict. Given several, a default `sweep` screens the data and chooses one. Given None, it also
            chooses the range.
        starts, seed, threads, memory: As for `sweep`.
        ploidy: Of every individual, if `X` holds counts. By default 2.

    Attributes:
        k_: The number of clusters that was fitted or chosen.
        components_: Their allele frequencies, with a column for each row of `result_.alleles`.
        n_features_in_: The number of loci.
        result_: The whole `SweepResult`.
    """

    k: int | Iterable[int] | None = None
    starts: int = 1
    seed: int = 1
    threads: int | None = None
    memory: float | None = None
    ploidy: int | None = None

    def fit(self, X: Any, y: object = None) -> Self:
        self.result_, self.n_features_in_ = fit_to(_validated(X), **self.get_params())
        self.k_ = self.result_.recommended_k or max(self.result_.fits)
        self.components_ = self.result_.fit(self.k_).p
        return self

    def fit_transform(self, X: Any, y: object = None) -> Any:
        self.fit(X)
        ancestry = self.result_.fit(self.k_).q.copy()
        return self._output(ancestry, X)

    def transform(self, X: Any) -> Any:
        """Individuals x K ancestry, as `project` gives it: on the scale of those that were fitted."""
        self._require_fitted()
        X = _validated(X, self.n_features_in_)
        ancestry = ancestry_in(X, self.result_, self.k_, self.threads, self.ploidy)
        return self._output(ancestry, X)

    def score(self, X: Any, y: object = None) -> float:
        """The mean log-likelihood of a genotype, given ancestry from the other half of the genome.

        Scoring the calls that gave the ancestry would favour the largest K, even for new individuals.
        """
        self._require_fitted()
        X = _validated(X, self.n_features_in_)
        return score_of(X, self.result_, self.k_, self.threads, self.ploidy)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        unknown = params.keys() - self.get_params().keys()
        if unknown:
            raise AdmixkError(f"There is no parameter {listing(unknown)}, only {listing(self.get_params())}.")
        vars(self).update(params)
        return self

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        self._require_fitted()
        return np.array([f"cluster_{cluster + 1}" for cluster in range(self.k_)], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Ancestry as a "pandas" or "polars" frame, or by "default" as an array."""
        if transform is not None:
            # scikit-learn's `clone` copies the attribute of this name.
            self._sklearn_output_config = {"transform": one_of("transform", transform, OUTPUTS)}
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(),
            # Categorical is scikit-learn's word for input that must be whole numbers from 0.
            input_tags=InputTags(categorical=True, allow_nan=True),
        )

    def _output(self, ancestry: NDArray[np.float64], X: Any) -> Any:
        """The ancestry in the container that `set_output` chose."""
        container = getattr(self, "_sklearn_output_config", {}).get("transform")
        names = self.get_feature_names_out()
        if container == "pandas":
            index = X.index if hasattr(X, "iloc") else None
            return import_module("pandas").DataFrame(ancestry, index=index, columns=names)
        if container == "polars":
            return pl.DataFrame(ancestry, schema=names.tolist(), orient="row")
        return ancestry

    def _require_fitted(self) -> None:
        if not hasattr(self, "result_"):
            raise NotFittedError("This Admixture is not fitted yet. Call fit first.")


def _validated(X: Any, n_loci: int | None = None) -> Any:
    """Refuse a malformed array in the words that scikit-learn's users, and its estimator checks, expect.

    Genotypes and frames pass as they are, since their loci are matched by name.
    """
    if isinstance(X, Genotypes) or is_frame(X):
        return X
    if hasattr(X, "toarray"):
        raise AdmixkError("Sparse input is not supported. Make it dense with X.toarray().")
    array = _numeric_array(X)
    if array.ndim == 1:
        raise AdmixkError("X has one dimension. Reshape your data to individuals x loci.")
    if array.ndim != 2:
        return array
    n_columns = array.shape[1]
    if n_columns == 0:
        raise AdmixkError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    if n_loci is not None and n_columns != n_loci:
        raise AdmixkError(
            f"X has {n_columns} features, but Admixture is expecting {n_loci} features as input. Give the"
            " loci that it was fitted to, in their order."
        )
    return array


def _numeric_array(X: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asanyarray(X)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise NotNumericError(f"X must hold numbers, in rows of equal length ({error}).") from error
    if np.iscomplexobj(array):
        raise AdmixkError("Complex data not supported. X must hold counts of alleles.")
    return array


def _genotypes(X: Any, ploidy: int | None) -> Genotypes:
    if not isinstance(X, Genotypes):
        return Genotypes.from_array(X, ploidy=ploidy)
    if ploidy is not None:
        raise AdmixkError("Genotypes have their own ploidy. Leave out ploidy=.")
    return X


# A forked process passes its calls to another, where a method could not change the estimator. So the methods
# leave their work to these three functions, and it is those that are passed on.


def fit_to(X: Any, k: Any, ploidy: int | None, **settings: Any) -> tuple[SweepResult, int]:
    """The result, and the number of loci in `X`."""
    g = _genotypes(X, ploidy)
    if not isinstance(k, Integral):
        return sweep(g, k, **settings), g.n_loci
    if int(k) > g.n_individuals:
        raise AdmixkError(f"K = {k} is impossible with n_samples = {g.n_individuals}. Choose a smaller K.")
    return fit_only(g, int(k), **settings), g.n_loci


def ancestry_in(
    X: Any, result: SweepResult, k: int, threads: int | None, ploidy: int | None
) -> NDArray[np.float64]:
    return project(_genotypes(X, ploidy), result, k, threads=threads).q


def score_of(X: Any, result: SweepResult, k: int, threads: int | None, ploidy: int | None) -> float:
    return held_out_likelihood(_genotypes(X, ploidy), result, k, threads)


protect(sys.modules[__name__], ["fit_to", "ancestry_in", "score_of"])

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

from admixk.analyses.project import held_out_likelihood, project
from admixk.arguments import one_of
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError, listing
from admixk.io.frames import is_frame
from admixk.work.forking import protect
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
        g = self._genotypes(X)
        settings = {name: getattr(self, name) for name in ("starts", "seed", "threads", "memory")}
        if not isinstance(self.k, Integral):
            self.result_ = sweep(g, self.k, **settings)
        elif int(self.k) <= g.n_individuals:
            self.result_ = fit_only(g, int(self.k), **settings)
        else:
            raise AdmixkError(
                f"K = {self.k} is impossible with n_samples = {g.n_individuals}. Choose a smaller K."
            )
        self.n_features_in_ = g.n_loci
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
        g = self._genotypes(X, self.n_features_in_)
        return self._output(project(g, self.result_, self.k_, threads=self.threads).q, X)

    def score(self, X: Any, y: object = None) -> float:
        """The mean log-likelihood of a genotype, given ancestry from the other half of the genome.

        Scoring the calls that gave the ancestry would favour the largest K, even for new individuals.
        """
        self._require_fitted()
        g = self._genotypes(X, self.n_features_in_)
        return held_out_likelihood(g, self.result_, self.k_, self.threads)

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

    def _genotypes(self, X: Any, n_loci: int | None = None) -> Genotypes:
        """Only an array must have `n_loci`, as the loci of genotypes and frames are matched by name."""
        if not isinstance(X, Genotypes):
            return Genotypes.from_array(X if is_frame(X) else _validated(X, n_loci), ploidy=self.ploidy)
        if self.ploidy is not None:
            raise AdmixkError("Genotypes have their own ploidy. Leave out ploidy=.")
        return X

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


def _validated(X: ArrayLike, n_loci: int | None) -> NDArray[Any]:
    """Refuse a malformed array in the words that scikit-learn's users, and its estimator checks, expect."""
    if hasattr(X, "toarray"):
        raise AdmixkError("Sparse input is not supported. Make it dense with X.toarray().")
    try:
        array = np.asanyarray(X)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise NotNumericError(f"X must hold numbers, in rows of equal length ({error}).") from error
    if np.iscomplexobj(array):
        raise AdmixkError("Complex data not supported. X must hold counts of alleles.")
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


# A forked process passes its calls to another, where a method could not change the estimator. So it is the
# functions which the methods call that are passed on.
protect(sys.modules[__name__], ["sweep", "fit_only", "project", "held_out_likelihood"])

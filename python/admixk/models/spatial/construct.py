"""conStruct (Bradburd, Coop & Ralph 2018): layers with and without isolation by distance.

In the paper's symbols, samples at distances D have the covariance

    V = gamma + diag(eta) + sum over layers of (w w') * (phi + a0 exp(-(aD D)^a2)).

The non-spatial model has no a0, and a single layer has no phi. The priors are the paper's: normal for gamma,
Dirichlet for w, uniform from 0 to 2 for a2, and standard half-normal for the rest.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.arrays import Floats, indicators
from admixk.errors import AdmixkError
from admixk.models.numerics import one_blas_thread
from admixk.models.spatial import Pools, covariance, log_likelihood, logistic, maximise
from admixk.notes import sentences

# The parameter of w's Dirichlet prior, from the paper. That density has no mode, but it has one as a density
# over the logits.
DIRICHLET_PRIOR = 0.1
# The SD of gamma's prior, from the paper.
GAMMA_SD = 0.5
# The paper sets the diagonal of the observed covariance to this: the variance of an allele about one half.
ALLELE_VARIANCE = 0.25

# A layer counts if it contributes this share of the covariance, after Bradburd, Coop & Ralph (2018).
MIN_CONTRIBUTION = 0.01
# A model predicts as well as the best if it is within this many standard errors: a 95% interval.
MAX_STANDARD_ERRORS = 1.96
# It may fall this much further behind, in log-likelihood. Nested models that agree differ by a trifle, but so
# steadily that their paired standard error is smaller still.
NEGLIGIBLE_DIFFERENCE = 0.5
# Distances are divided by their SD, as in the paper, but by no less than this share of their mean.
# That is for samples that are all about equally far apart.
MIN_DISTANCE_SPREAD = 0.1


@dataclass(frozen=True, eq=False)
class Layers:
    """What `construct` found. `docs/diagnosis.md` defines the columns.

    Attributes:
        supported: The layers that contribute 1% or more, in the simplest model that predicts as well as any.
        spatial: Whether that model has isolation by distance within its layers.
        comparison: A row per model and K, with its held-out score.
        layers: A row per model, K and layer, with its contribution and parameters.
        ancestry: A row per model, K, sample and layer, with the sample's coordinates and its proportion.
        members: Each individual's sample.
        notes: What was pooled or left out.
    """

    supported: int
    spatial: bool
    comparison: pl.DataFrame = field(repr=False)
    layers: pl.DataFrame = field(repr=False)
    ancestry: pl.DataFrame = field(repr=False)
    members: pl.DataFrame = field(repr=False)
    notes: list[str] = field(repr=False)


@one_blas_thread()
def compare_models(pools: Pools, max_layers: int, n_folds: int) -> Layers:
    """The pools must have coordinates."""
    assert pools.coordinates is not None
    _check_enough_loci(pools, n_folds)
    max_layers = min(max_layers, pools.n_samples - 1)
    distances = _standardised(pools.coordinates.distances())

    scores = _cross_validate(pools.frequencies, distances, max_layers, n_folds)
    best = scores.mean(axis=0).argmax()
    differences = scores - scores[:, [best]]
    mean = differences.mean(axis=0)
    standard_error = differences.std(axis=0, ddof=1) / np.sqrt(n_folds)
    is_as_good = mean >= -MAX_STANDARD_ERRORS * standard_error - NEGLIGIBLE_DIFFERENCE
    simplest = int(is_as_good.argmax())

    fits = _fit_all(pools.frequencies, distances, max_layers)
    n_layers = [int((model.contributions(p) >= MIN_CONTRIBUTION).sum()) for model, p in fits]
    comparison = {
        "model": [model.name for model, _ in fits],
        "k": [model.k for model, _ in fits],
        "score": mean,
        "score_se": standard_error,
        "layers": n_layers,
        "chosen": np.arange(len(fits)) == simplest,
    }
    chosen_model, _ = fits[simplest]
    return Layers(
        supported=n_layers[simplest],
        spatial=chosen_model.spatial,
        comparison=pl.DataFrame(comparison),
        layers=pl.concat(_layer_table(model, p) for model, p in fits),
        ancestry=pl.concat(_ancestry_table(model, p, pools) for model, p in fits),
        members=pools.members,
        notes=sentences(pools.notes),
    )


class Parameters(NamedTuple):
    """The paper's parameters.

    Attributes:
        gamma: The covariance that all samples share.
        eta: Each sample's own variance, its nugget.
        phi: For each layer, the covariance within it at any distance.
        a0, a_d, a2: For each layer, the height, the rate and the shape of the covariance that decays.
        w: Samples x layers, the admixture proportions.
    """

    gamma: float
    eta: Floats
    phi: Floats
    a0: Floats
    a_d: Floats
    a2: Floats
    w: Floats


@dataclass(frozen=True)
class Model:
    """One model, with its data. Theta is the logs of gamma, eta, phi, a0 and aD, and the logits of a2 and w.

    Attributes:
        observed: The samples' covariance.
        distances: In units of their SD.
        gamma_mean: The mean of gamma's prior.
        k: The number of layers.
        spatial: Whether covariance decays with distance within a layer.
    """

    observed: Floats
    n_loci: int
    distances: Floats
    gamma_mean: float
    k: int
    spatial: bool

    @property
    def name(self) -> str:
        return "spatial" if self.spatial else "non-spatial"

    def fit(self, previous: Parameters | None) -> Parameters:
        """The posterior mode. `previous` is that of the model with one layer fewer, if there is one."""
        starts = [self.pack(start) for start in self._starts(previous)]
        return self.unpack(maximise(self.objective, starts, self.n_loci))

    def covariance(self, p: Parameters) -> Floats:
        return _total_covariance(p, self._within_layers(p))

    def contributions(self, p: Parameters) -> Floats:
        """Each layer's share of the covariance, as the paper defines it."""
        by_pair = np.einsum("ik,jk,kij->kij", p.w, p.w, 2 * self._within_layers(p) + 0.5)
        sums: Floats = np.triu(by_pair).sum(axis=(1, 2))
        return sums / float(sums.sum())

    def pack(self, p: Parameters) -> Floats:
        """Theta, with each parameter first moved off its bounds, where a logarithm would be infinite."""
        positive = np.maximum(np.concatenate([[p.gamma], p.eta, p.phi, p.a0, p.a_d]), 1e-4)
        a2 = p.a2.clip(0.02, 1.98)
        w = p.w.clip(1e-3)
        return np.concatenate([np.log(positive), np.log(a2 / (2 - a2)), np.log(w).ravel()])

    def unpack(self, theta: Floats) -> Parameters:
        n = len(self.observed)
        a2_start = 1 + n + 3 * self.k
        w_start = a2_start + self.k
        positive = np.exp(theta[:a2_start])
        phi, a0, a_d = positive[1 + n :].reshape(3, self.k)
        odds = np.exp(theta[w_start:]).reshape(n, self.k)
        return Parameters(
            gamma=positive[0],
            eta=positive[1 : 1 + n],
            phi=phi if self.k > 1 else np.zeros(self.k),
            a0=a0 if self.spatial else np.zeros(self.k),
            a_d=a_d,
            a2=2 * logistic(theta[a2_start:w_start]),
            w=odds / odds.sum(axis=1, keepdims=True),
        )

    def objective(self, theta: Floats) -> tuple[float, Floats]:
        """The log posterior, and its gradient in theta."""
        p = self.unpack(theta)
        log_distances, exponents, decaying = self._decay(p)
        within_layers = decaying + p.phi[:, None, None]
        value, d_covariance = log_likelihood(_total_covariance(p, within_layers), self.observed, self.n_loci)

        # The non-spatial model has no use for aD, and so no prior on it.
        a_d = p.a_d if self.spatial else np.zeros(self.k)
        half_normal = np.concatenate([p.eta, p.phi, p.a0, a_d])
        gamma_z = (p.gamma - self.gamma_mean) / GAMMA_SD
        log_prior = DIRICHLET_PRIOR * np.log(p.w).sum() - (half_normal @ half_normal + gamma_z**2) / 2

        # Each d_x is the likelihood's derivative in x. `d_log_exponents` has the opposite sign.
        d_layers = d_covariance * p.w.T[:, :, None] * p.w.T[:, None, :]
        d_log_decaying = d_layers * decaying
        d_log_exponents = d_log_decaying * exponents
        d_w = 2 * np.einsum("kij,jk->ik", d_covariance * within_layers, p.w)
        d_logits = p.w * (d_w - (p.w * d_w).sum(axis=1, keepdims=True))
        pairs = (1, 2)
        # In the order of theta, each with its prior's term last.
        gradient = [
            np.array([p.gamma * (d_covariance.sum() - gamma_z / GAMMA_SD)]),
            p.eta * d_covariance.diagonal() - p.eta**2,
            p.phi * d_layers.sum(axis=pairs) - p.phi**2,
            d_log_decaying.sum(axis=pairs) - p.a0**2,
            -p.a2 * d_log_exponents.sum(axis=pairs) - a_d**2,
            -p.a2 * (1 - p.a2 / 2) * (d_log_exponents * log_distances).sum(axis=pairs),
            (d_logits + DIRICHLET_PRIOR * (1 - self.k * p.w)).ravel(),
        ]
        return value + log_prior, np.concatenate(gradient)

    def _decay(self, p: Parameters) -> tuple[Floats, Floats, Floats]:
        """As layers x samples x samples: ln(aD D), (aD D)^a2, and a0 exp(-(aD D)^a2)."""
        log_distances = np.log(p.a_d[:, None, None] * np.maximum(self.distances, 1e-100))
        exponents = np.where(self.distances > 0, np.exp(p.a2[:, None, None] * log_distances), 0.0)
        decaying = p.a0[:, None, None] * np.exp(-exponents)
        return log_distances, exponents, decaying

    def _within_layers(self, p: Parameters) -> Floats:
        _, _, decaying = self._decay(p)
        return decaying + p.phi[:, None, None]

    def _starts(self, previous: Parameters | None) -> list[Parameters]:
        """One from groups of similar samples, and one from the `previous` fit with a faint new layer.

        The numbers here need only to put a start at about the scale of the data.
        """
        n = len(self.observed)
        between_samples = self.observed[np.triu_indices(n, 1)]
        gamma = max(np.quantile(between_samples, 0.1), 1e-3)
        spread = max(between_samples.std(), 1e-3)
        groups = self._group_samples()
        ones = np.ones(self.k)
        from_groups = Parameters(
            gamma=gamma,
            eta=np.full(n, max(ALLELE_VARIANCE - gamma - 2 * spread, 0.01)),
            phi=spread * ones,
            a0=spread * ones,
            a_d=ones,
            a2=ones,
            w=groups + 0.05,
        )
        if previous is None:
            return [from_groups]
        # The new layer starts with the others' mean.
        by_layer = previous.phi, previous.a0, previous.a_d, previous.a2
        phi, a0, a_d, a2 = (np.append(values, values.mean()) for values in by_layer)
        w = np.column_stack([previous.w, 0.02 + 0.1 * groups[:, -1]])
        from_previous = Parameters(previous.gamma, previous.eta, phi.clip(spread / 4), a0, a_d, a2, w)
        return [from_groups, from_previous]

    def _group_samples(self) -> Floats:
        """Samples x layers, with a one in each sample's group by Ward's method."""
        from scipy.cluster.hierarchy import cut_tree, linkage
        from scipy.spatial.distance import pdist

        # The fixed diagonal would set every sample apart, so it gives way to the row's next highest value.
        is_diagonal = np.eye(len(self.observed), dtype=bool)
        profiles = np.where(is_diagonal, np.sort(self.observed)[:, -2], self.observed)
        labels = cut_tree(linkage(pdist(profiles), "ward"), [self.k]).ravel()
        return indicators(labels)


def _total_covariance(p: Parameters, within_layers: Floats) -> Floats:
    from_layers = np.einsum("ik,jk,kij->ij", p.w, p.w, within_layers)
    total: Floats = p.gamma + np.diag(p.eta) + from_layers
    return total


def _check_enough_loci(pools: Pools, n_folds: int) -> None:
    n_samples, n_loci = pools.frequencies.shape
    if n_loci < n_folds:
        raise AdmixkError(f"conStruct needs a varying locus for each of {n_folds} folds, and has {n_loci}.")
    n_training = n_loci - n_loci // n_folds
    if n_training <= n_samples:
        raise AdmixkError(
            f"conStruct needs more varying loci than samples, and a fold leaves {n_training} for {n_samples}."
        )


def _standardised(distances: Floats) -> Floats:
    between_samples = distances[np.triu_indices(len(distances), 1)]
    scaled: Floats = distances / max(between_samples.std(), MIN_DISTANCE_SPREAD * between_samples.mean())
    return scaled


def _cross_validate(frequencies: Floats, distances: Floats, max_layers: int, n_folds: int) -> Floats:
    """Folds x models, the log-likelihood at each fold's loci of a fit to all the others."""
    n_loci = frequencies.shape[1]
    fold_of_locus = np.arange(n_loci) * n_folds // n_loci
    scores = []
    for fold in range(n_folds):
        is_held_out = fold_of_locus == fold
        n_held_out = int(is_held_out.sum())
        observed = _allelic_covariance(frequencies[:, is_held_out])
        fits = _fit_all(frequencies[:, ~is_held_out], distances, max_layers)
        scores.append([log_likelihood(model.covariance(p), observed, n_held_out)[0] for model, p in fits])
    return np.array(scores)


def _allelic_covariance(frequencies: Floats) -> Floats:
    """The paper's covariance, which is about a frequency of one half and has a fixed diagonal."""
    observed = covariance(frequencies - 0.5)
    np.fill_diagonal(observed, ALLELE_VARIANCE)
    return observed


def _fit_all(frequencies: Floats, distances: Floats, max_layers: int) -> list[tuple[Model, Parameters]]:
    """From the simplest model on: by the number of layers, and the non-spatial one first."""
    observed = _allelic_covariance(frequencies)
    gamma_mean = float(np.mean((np.nanmean(frequencies, axis=0) - 0.5) ** 2))
    latest: dict[bool, Parameters] = {}
    fits = []
    for k in range(1, max_layers + 1):
        for spatial in (False, True):
            model = Model(observed, frequencies.shape[1], distances, gamma_mean, k, spatial)
            latest[spatial] = model.fit(previous=latest.get(spatial))
            fits.append((model, latest[spatial]))
    return fits


def _layer_table(model: Model, p: Parameters) -> pl.DataFrame:
    numbers = range(1, model.k + 1)
    layers = pl.DataFrame({"model": model.name, "k": [model.k] * model.k, "layer": numbers})
    decay = pl.DataFrame({"a0": p.a0, "aD": p.a_d, "a2": p.a2})
    table = layers.with_columns(contribution=model.contributions(p), phi=p.phi)
    return table.hstack(decay if model.spatial else decay.clear(model.k))


def _ancestry_table(model: Model, p: Parameters, pools: Pools) -> pl.DataFrame:
    samples = pools.table()
    layers = _layer_table(model, p).select("model", "k", "layer")
    table = samples.join(layers, how="cross", maintain_order="left_right")
    return table.select("model", "k", *samples.columns, "layer", proportion=p.w.ravel())

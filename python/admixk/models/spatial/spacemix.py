"""SpaceMix (Bradburd, Ralph & Coop 2016): geogenetic positions, at their posterior mode.

Two points on the geogenetic map that are a distance d apart covary by exp(-(a1 d)^a2) / a0. Each sample has
a position there. With admixture, it also draws a share w of its ancestry from a second point, its source.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.models.numerics import one_blas_thread
from admixk.models.spatial import Pools, covariance, log_likelihood, logistic, maximise
from admixk.notes import sentences

# The priors are the paper's. a0 is exponential with this mean, and a1 and eta with a mean of one.
A0_MEAN = 100
# a2 is uniform between these.
MIN_A2 = 0.1
MAX_A2 = 2
# Twice the admixture is Beta(1, this).
ADMIXTURE_PRIOR = 100
# A position is normal about the sample's coordinates with this precision, where samples are on average one
# unit apart.
POSITION_PRECISION = 2.0
# A source is normal about the centroid with this precision.
SOURCE_PRECISION = 0.5
# This is added to squared distances, so that their slope is finite where two points meet. It is negligible on
# a map of that size.
SOFTENING = 1e-6

# A sample's sampling variance is one over its allele copies. This keeps it finite for a sample with next to
# no calls.
MIN_COPIES = 0.1


@dataclass(frozen=True, eq=False)
class Geogenetic:
    """What `spacemix` found.

    Attributes:
        log_likelihood: The Wishart's, without its constant.
        positions: A row per sample: its coordinates, `geogenetic_x` and `geogenetic_y` turned and scaled to
            match them, and with admixture its share and `source_x` and `source_y`.
        members: Each individual's sample.
        notes: What was pooled or left out.
    """

    log_likelihood: float
    positions: pl.DataFrame = field(repr=False)
    members: pl.DataFrame = field(repr=False)
    notes: list[str] = field(repr=False)


@one_blas_thread()
def locate(pools: Pools, *, moves: bool, admixture: bool) -> Geogenetic:
    """Fit the model to the pools. `moves` says whether their positions are estimated."""
    from scipy.linalg import orthogonal_procrustes

    coordinates = pools.coordinates
    if not moves and coordinates is None:
        raise AdmixkError("Without coordinates, the positions must be estimated.")
    observed = _standardised_covariance(pools)
    components = _standardised(_first_two_components(observed))
    prior_positions = _standardised(coordinates.flat()) if coordinates else components
    n_loci = pools.frequencies.shape[1]
    model = Model(observed, n_loci, pools.copies.clip(MIN_COPIES), prior_positions, moves, admixture)

    starts = [model.start(prior_positions)]
    if moves and coordinates:
        # Samples that start on one line could never leave it, so a second start lies off any such line.
        rotation, _ = orthogonal_procrustes(components, prior_positions)
        starts.append(model.start((prior_positions + components @ rotation) / 2))
    p = model.unpack(maximise(model.objective, starts, n_loci))

    positions, sources = np.split(_on_map(p.points, pools), 2)
    table = pools.table().with_columns(geogenetic_x=positions[:, 0], geogenetic_y=positions[:, 1])
    if admixture:
        table = table.with_columns(admixture=p.w, source_x=sources[:, 0], source_y=sources[:, 1])
    log_likelihood, _ = model.likelihood(p)
    return Geogenetic(log_likelihood, table, pools.members, sentences(pools.notes))


class Parameters(NamedTuple):
    """The paper's parameters.

    Attributes:
        a0, a1, a2: The inverse height, the rate and the shape of the decay of covariance.
        eta: Each sample's own variance, its nugget.
        w: Each sample's admixture, from 0 to 0.5.
        points: The samples' positions, and then their sources.
    """

    a0: float
    a1: float
    a2: float
    eta: Floats
    w: Floats
    points: Floats


@dataclass(frozen=True)
class Model:
    """The model, with its data. Theta is ln a0, ln a1, a2's logit, ln eta, the logits of 2w, and the points.

    Attributes:
        observed: The samples' covariance.
        copies: Each sample's mean number of called allele copies at a locus.
        prior_positions: The means of the positions' priors. They are centred, and on average one unit apart.
        moves: Whether the positions are estimated, or held at those means.
        admixture: Whether samples have sources.
    """

    observed: Floats
    n_loci: int
    copies: Floats
    prior_positions: Floats
    moves: bool
    admixture: bool

    def start(self, positions: Floats) -> Floats:
        """A theta with these positions.

        Covariance is at the scale of the data, nuggets are small, and 0.5% comes from near the centroid.
        """
        n = len(positions)
        log_a0 = -np.log(max(2 * self.observed.std(), 1e-3))
        decay = [log_a0, -0.5, 0]
        log_eta = np.full(n, -5.0)
        logit_w = np.full(n, -4.6)
        sources = -0.1 * positions
        return np.concatenate([decay, log_eta, logit_w, positions.ravel(), sources.ravel()])

    def unpack(self, theta: Floats) -> Parameters:
        n = len(self.copies)
        w_start = 3 + n
        points_start = w_start + n
        points = theta[points_start:].reshape(-1, 2)
        if not self.moves:
            points = np.vstack([self.prior_positions, points[n:]])
        return Parameters(
            a0=np.exp(theta[0]),
            a1=np.exp(theta[1]),
            a2=MIN_A2 + (MAX_A2 - MIN_A2) * logistic(theta[2:3])[0],
            eta=np.exp(theta[3:w_start]),
            w=logistic(theta[w_start:points_start]) / 2 if self.admixture else np.zeros(n),
            points=points,
        )

    def likelihood(self, p: Parameters) -> tuple[float, list[Floats]]:
        """The log-likelihood, and its gradients in theta's first three, in ln eta, in w and in the points."""
        n = len(self.copies)
        offsets = p.points[:, None] - p.points
        squared_distances = np.square(offsets).sum(axis=2) + SOFTENING
        log_distances = np.log(p.a1) + np.log(squared_distances) / 2
        exponents = np.exp(p.a2 * log_distances)
        between_points = np.exp(-exponents) / p.a0
        mixing = np.hstack([np.diag(1 - p.w), np.diag(p.w)])
        between_samples = mixing @ between_points @ mixing.T + np.diag(p.eta + 1 / self.copies)

        # Each locus was centred on its mean, so only contrasts between samples are observed.
        contrasts = np.linalg.qr(np.ones((n, 1)), "complete").Q[:, 1:]
        value, d_contrasts = log_likelihood(
            contrasts.T @ between_samples @ contrasts, contrasts.T @ self.observed @ contrasts, self.n_loci
        )

        # Each d_x is the derivative in x. `d_log_exponents` has the opposite sign.
        d_covariance = contrasts @ d_contrasts @ contrasts.T
        d_log_between_points = mixing.T @ d_covariance @ mixing * between_points
        d_log_exponents = d_log_between_points * exponents
        d_log_a0 = -d_log_between_points.sum()
        d_log_a1 = -p.a2 * d_log_exponents.sum()
        d_a2 = -(d_log_exponents * log_distances).sum()
        d_logit_a2 = d_a2 * (p.a2 - MIN_A2) * (MAX_A2 - p.a2) / (MAX_A2 - MIN_A2)
        d_log_eta = p.eta * d_covariance.diagonal()
        d_mixing = 2 * d_covariance @ mixing @ between_points
        d_w = d_mixing.diagonal(n) - d_mixing.diagonal()
        d_points = -2 * p.a2 * np.einsum("uv,uvd->ud", d_log_exponents / squared_distances, offsets)
        return value, [np.array([d_log_a0, d_log_a1, d_logit_a2]), d_log_eta, d_w, d_points]

    def objective(self, theta: Floats) -> tuple[float, Floats]:
        """The log posterior, and its gradient in theta."""
        n = len(self.copies)
        p = self.unpack(theta)
        value, (d_decay, d_log_eta, d_w, d_points) = self.likelihood(p)

        # Points that are held or unused have no prior, and no gradient.
        position_precision = POSITION_PRECISION if self.moves else 0.0
        source_precision = SOURCE_PRECISION if self.admixture else 0.0
        precisions = np.repeat([position_precision, source_precision], n)[:, None]
        offsets = p.points - np.vstack([self.prior_positions, np.zeros((n, 2))])
        value -= p.a0 / A0_MEAN + p.a1 + p.eta.sum() + (precisions * offsets**2).sum() / 2
        d_decay = d_decay - [p.a0 / A0_MEAN, p.a1, 0]
        d_log_eta = d_log_eta - p.eta
        d_points = np.where(precisions > 0, d_points - precisions * offsets, 0.0)

        d_logit_w = np.zeros(n)
        if self.admixture:
            # This is the Beta prior of 2w, as a density over its logit.
            value += (np.log(2 * p.w) + ADMIXTURE_PRIOR * np.log1p(-2 * p.w)).sum()
            d_logit_w = d_w * p.w * (1 - 2 * p.w) + 1 - 2 * (ADMIXTURE_PRIOR + 1) * p.w
        return value, np.concatenate([d_decay, d_log_eta, d_logit_w, d_points.ravel()])


def _standardised_covariance(pools: Pools) -> Floats:
    """Of frequencies that are centred on each locus's weighted mean p, and divided by sqrt(p (1 - p))."""
    frequencies = pools.frequencies
    weights = np.where(np.isfinite(frequencies), pools.copies[:, None], 0.0)
    means = (np.nan_to_num(frequencies) * weights).sum(axis=0) / weights.sum(axis=0)
    return covariance((frequencies - means) / np.sqrt(means * (1 - means)))


def _first_two_components(observed: Floats) -> Floats:
    values, vectors = np.linalg.eigh(observed)
    largest_two = slice(-1, -3, -1)
    components: Floats = vectors[:, largest_two] * np.sqrt(values[largest_two].clip(1e-9))
    return components


def _standardised(points: Floats) -> Floats:
    """Centred, and on average one unit apart."""
    from scipy.spatial.distance import pdist

    scaled: Floats = (points - points.mean(axis=0)) / pdist(points).mean()
    return scaled


def _on_map(points: Floats, pools: Pools) -> Floats:
    """Positions and sources, moved, turned and scaled so that the positions best match any coordinates."""
    from scipy.linalg import orthogonal_procrustes

    n = pools.n_samples
    centred: Floats = points - points[:n].mean(axis=0)
    if pools.coordinates is None:
        return centred
    target = pools.coordinates.unwrapped()
    centre = target.mean(axis=0)
    rotation, scale = orthogonal_procrustes(centred[:n], target - centre)
    aligned: Floats = centred @ rotation * scale / np.square(centred[:n]).sum() + centre
    return aligned

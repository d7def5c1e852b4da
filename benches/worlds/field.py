"""Worlds with what real samples hold and clean draws lack: sites, sibs, clones, null alleles and few loci.

`draw(kind, seed)` gives one. It has coordinates, and a `population` for each site or population.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import expit

from worlds import World, artefacts, discrete, sampled, sampling, spatial
from worlds.chance import Array, integer, log_uniform, pick, uniforms
from worlds.detection import Study, UndetectableError, among, between, within
from worlds.history import History, divergences
from worlds.markers import Markers, microsatellites, snps
from worlds.population import Population
from worlds.sample import Sample, coordinates, genotypes, missing_calls
from worlds.scenario import Scenario

# A site drifts by itself by at most this much, however far apart the stocks are.
MAX_SITE_DRIFT = 0.02
SHARE_OF_SITES_WITH_SIBS = 0.4
# Faint stocks have at most this margin over the detection threshold.
MAX_FAINT_MARGIN = 2.5


@dataclass(frozen=True)
class Sites:
    """Where individuals were sampled, and how many at each place."""

    places: Array
    counts: Array

    @staticmethod
    def draw(random: Generator, n: int) -> "Sites":
        count = integer(random, 8, min(29, n // 6))
        places = sampling.scattered(random, count)
        # Half of the studies follow a coast or a river.
        places[:, 1] *= pick(random, {1: 0.5, 0.1: 0.5})
        return Sites(places, sampling.deal(random, n, random.lognormal(0, 0.5, count), 4))

    def scenario(self, history: History, ks: range, *contrasts: object) -> Scenario:
        demes = np.arange(len(self.counts)).repeat(self.counts)
        return Scenario(history, demes, self.places[demes], demes, "clumped", ks, contrasts)


def with_site_drift(random: Generator, history: History) -> History:
    """Each site also drifts by itself, by 5% to 40% of the typical drift between unlike sites."""
    splits = divergences(history.covariance())
    main = splits[splits > splits.max() / 4].mean()
    own = min(main * random.uniform(0.05, 0.4), MAX_SITE_DRIFT) * random.uniform(0.5, 1.5, len(splits))
    return replace(history, field=np.diag(own) + (0 if history.field is None else history.field))


def sites_of_one_population(random: Generator, study: Study) -> Scenario:
    sites = Sites.draw(random, study.n)
    history = replace(History.star(np.zeros(1)), mixing=np.ones((len(sites.counts), 1)))
    return sites.scenario(history, range(1, 2))


def sites_of_stocks(random: Generator, study: Study) -> Scenario:
    sites = Sites.draw(random, study.n)
    k = integer(random, 2, 5)
    stocks = cdist(sites.places, sites.places[:k]).argmin(1)
    if np.bincount(stocks).min() < 2:
        raise UndetectableError
    shape = History.star(discrete.any_branches(random, k))
    history = discrete.detectable(random, study, shape, np.eye(k)[stocks.repeat(sites.counts)], most=0.2)
    history = with_site_drift(random, replace(history, mixing=np.eye(k)[stocks]))
    return sites.scenario(history, range(k, k + 1), between(sites.counts, stocks))


def sites_of_a_hybrid_zone(random: Generator, study: Study) -> Scenario:
    sites = Sites.draw(random, study.n)
    share = expit(4 * (sites.places[:, 0] - random.uniform(0.35, 0.65)) / log_uniform(random, 0.05, 0.35))
    mixing = np.c_[share, 1 - share]
    ancestry = mixing.repeat(sites.counts, 0)
    history = discrete.detectable(random, study, History.star(np.ones(2)), ancestry, most=0.3)
    history = with_site_drift(random, replace(history, mixing=mixing))
    return sites.scenario(history, range(2, 3), within(sites.counts, sites.counts > 0))


def sites_of_a_gradient(random: Generator, study: Study) -> Scenario:
    sites = Sites.draw(random, study.n)
    shape = History.of_field(spatial.gaussian_field(random, sites.places, 1))
    demes = np.arange(len(sites.counts)).repeat(sites.counts)
    cline = spatial.cline(random, study, shape, demes, sites.places[demes], "clumped", most=0.08)
    return sites.scenario(with_site_drift(random, cline.history), cline.ks, *cline.contrasts)


def faint_stocks(random: Generator, study: Study) -> Scenario:
    k = integer(random, 2, 3)
    groups = discrete.any_groups(random, study.n, k)
    shape = History.star(np.ones(k))
    at_margin_of_three = study.least_scale(study.n, among(np.eye(k)[groups], k - 1), shape.covariance())
    scale = at_margin_of_three * random.uniform(1.5, MAX_FAINT_MARGIN) / 3
    return discrete.settled(random, shape.scaled(scale), groups)


def unsampled_source(random: Generator, study: Study) -> Scenario:
    """The last population has part of its ancestry from the first, and the rest from an unsampled one."""
    k = integer(random, 2, 4)
    groups = discrete.any_groups(random, study.n, k)
    ancestry = np.eye(k)[groups]
    is_admixed = groups == k - 1
    share = random.beta(*(log_uniform(random, 3, 20) * random.dirichlet([4, 4])), is_admixed.sum())
    ancestry[is_admixed, 0], ancestry[is_admixed, -1] = 1 - share, share
    history = discrete.detectable(random, study, History.star(discrete.any_branches(random, k)), ancestry)
    scenario = discrete.with_ancestry(discrete.settled(random, history, groups), np.stack([ancestry] * 2))
    return replace(scenario, regions=groups)


def few_islands(random: Generator, study: Study) -> Scenario:
    k = integer(random, 1, 4)
    if k == 1:
        return discrete.one_population(random, study)
    return discrete.populations(random, study, History.star(discrete.any_branches(random, k)))


def with_sibs(random: Generator, sample: Sample, population: Population, rows: Array, fathers: int) -> Sample:
    """These rows become the children of one mother."""
    parents = population.copies(np.full(1 + fathers, rows[0]), random)[:, :, sample.loci]
    copies = sample.copies.copy()
    copies[0, rows] = artefacts.gametes(random, parents[:, 0], sample.blocks, len(rows))
    for child, row in enumerate(rows):
        copies[1, row] = artefacts.gametes(random, parents[:, 1 + child % fathers], sample.blocks, 1)[0]
    return replace(sample, copies=copies, artefact_rows=np.r_[sample.artefact_rows, rows])


def half_sibs_at_sites(random: Generator, sample: Sample, population: Population) -> Sample:
    for site in np.unique(sample.regions):
        if random.random() < SHARE_OF_SITES_WITH_SIBS:
            rows = np.flatnonzero(sample.regions == site)[: integer(random, 2, 4)]
            sample = with_sibs(random, sample, population, rows, fathers=len(rows))
    return sample


def full_sibs(random: Generator, sample: Sample, population: Population) -> Sample:
    for _ in range(integer(random, 1, 4)):
        home = np.flatnonzero(sample.regions == random.choice(sample.regions))
        free = np.setdiff1d(home, sample.artefact_rows)
        if rows := free[: min(integer(random, 4, 12), len(free) // 2)].tolist():
            sample = with_sibs(random, sample, population, np.array(rows), fathers=1)
    return sample


def ramets(random: Generator, sample: Sample, population: Population) -> Sample:
    """There are up to three times as many copies as genets, and a few clones hold most of them."""
    weights = random.pareto(1.0, sample.n)
    rows = random.choice(sample.n, round(sample.n * random.uniform(1, 3)), p=weights / weights.sum())
    # Any one of a clone may stay, so the originals count as its members too.
    joined = replace(sample, artefact_rows=np.unique(rows)).joined_by(
        sample.copies[:, rows], sample.places[rows]
    )
    return replace(joined, regions=np.r_[sample.regions, sample.regions[rows]])


def null_alleles(random: Generator, sample: Sample, population: Population) -> Sample:
    """At a third of the loci, up to a quarter of the copies do not amplify."""
    rates = random.uniform(0.05, 0.25, sample.n_loci) * (random.random(sample.n_loci) < 1 / 3)
    is_null = uniforms(random, *sample.copies.shape) < rates
    return replace(sample, copies=np.where(is_null, sample.copies[::-1], sample.copies), lost=is_null.all(0))


def few_microsatellites(random: Generator, n: int, fewest: int = 9, most: int = 20) -> Markers:
    return microsatellites(random, n, integer(random, fewest, most))


def snps_or_microsatellites(random: Generator, n: int) -> Markers:
    if random.random() < 0.4:
        return few_microsatellites(random, n)
    return snps(random, n, round(log_uniform(random, 100, 3000)))


@dataclass(frozen=True)
class Kind:
    """`verdict` is the right one if there is more than one population."""

    history: Callable[[Generator, Study], Scenario]
    verdict: str = "clusters"
    noise: Callable[[Generator, Sample, Population], Sample] | None = None
    markers: Callable[[Generator, int], Markers] = snps_or_microsatellites
    individuals: tuple[int, int] = (60, 350)
    min_margin: float = 2.5


at_sites = partial(Kind, noise=half_sibs_at_sites, individuals=(100, 450))
SITE_KINDS = {
    "sites_of_one_population": at_sites(sites_of_one_population),
    "sites_of_stocks": at_sites(sites_of_stocks),
    "sites_of_a_hybrid_zone": at_sites(sites_of_a_hybrid_zone),
    "sites_of_a_gradient": at_sites(sites_of_a_gradient, "cline"),
}
KINDS = SITE_KINDS | {
    "faint_stocks": Kind(faint_stocks, min_margin=1.5),
    "unsampled_source": Kind(unsampled_source),
    "mostly_clonal": Kind(few_islands, noise=ramets, markers=few_microsatellites, individuals=(40, 150)),
    "null_alleles": Kind(few_islands, noise=null_alleles, markers=few_microsatellites),
    "families_at_microsatellites": Kind(few_islands, noise=full_sibs, markers=few_microsatellites),
    "five_loci": Kind(few_islands, markers=partial(few_microsatellites, fewest=5, most=5)),
    "many_individuals": Kind(few_islands, individuals=(1500, 1500)),
}


def draw(name: str, seed: int) -> World:
    kind = KINDS[name]
    random = np.random.default_rng([zlib.crc32(name.encode()), seed])
    population = detectable_population(random, kind)
    sample = sampled(random, population)
    if kind.noise:
        sample = kind.noise(random, sample, population)
    missing = missing_calls(random, sample.n, sample.n_loci, 0.03)
    if sample.lost is not None:
        missing |= sample.lost
    labels = pl.Series("population", sample.regions).cast(pl.String)
    columns = coordinates(random, sample.places).with_columns(labels)
    scenario, markers = population.scenario, population.markers
    return World(
        g=genotypes(sample.copies, missing, markers.kind == "snps", columns, {}),
        family=name,
        verdict="unstructured" if scenario.ks == range(1, 2) else kind.verdict,
        ks=scenario.ks,
        artefact=kind.noise and kind.noise.__name__,
        markers=markers.kind,
        sampling=scenario.sampling,
        regions=sample.regions,
        artefact_rows=sample.artefact_rows,
        artefact_loci=sample.artefact_loci,
        details=scenario.details,
    )


def detectable_population(random: Generator, kind: Kind) -> Population:
    while True:
        n = round(log_uniform(random, *kind.individuals))
        markers = kind.markers(random, n)
        try:
            scenario = kind.history(random, Study(n, markers.independent_loci, call_rate=0.97))
        except UndetectableError:
            continue
        population = Population(scenario, markers, scenario.history.frequencies(markers.ancestral, random))
        if population.margins(0.97)[0] >= kind.min_margin:
            return population

"""Clusters matched across runs and K, the runs' modes, and the clusters' sizes, Fst, names and colours."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import combinations

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Floats
from admixk.data.genotypes import Genotypes
from admixk.data.groups import NO_GROUP, Groups, is_label
from admixk.errors import AdmixkError, counted, listing
from admixk.models.cluster_fst import Divergence, hudson
from admixk.models.fit import Fit

# Runs at least this similar are one mode. It is a little below pong's 0.97 (Behr et al. 2016),
# so runs must differ a little more before they count as two solutions.
MIN_MODE_SIMILARITY = 0.95
# An individual counts towards a cluster's similarity if its ancestry in that cluster, summed over the two
# runs, reaches this over K (Behr et al. 2016).
MIN_SUMMED_ANCESTRY = 0.1
MODES = {
    "k": int,
    "mode": int,
    "runs": int,
    "support": float,
    "best_log_likelihood": float,
    "similarity": float,
    "is_reported": bool,
}
SIZES = {"k": int, "cluster": int, "label": str, "share": float, "members": int, "is_empty": bool}
FST = {"k": int, "cluster": int, "other": int, "fst": float}
MEAN_ANCESTRY = {"k": int, "population": str, "n": int, "cluster": int, "proportion": float}

# The columns in which a table with a column `cluster` carries a style to the figures.
NAME = "cluster_name"
COLOUR = "cluster_colour"
# A shell takes an unquoted # for a comment, so six digits may come without it.
HEX_COLOUR = re.compile(r"#?([0-9a-f]{6})|#([0-9a-f]{3})")


@dataclass(frozen=True)
class Matched:
    """The runs at one K.

    Attributes:
        order: For each cluster, its column in the first run as that was given.
        ancestries: Every run's Q, with its clusters in the common order.
        modes: Each run's mode, from 1 for the commonest.
    """

    order: list[int]
    ancestries: list[Floats]
    modes: list[int]

    @property
    def representatives(self) -> list[Floats]:
        """The first run of each mode."""
        return [self.ancestries[self.modes.index(mode)] for mode in range(1, max(self.modes) + 1)]


def match(runs: dict[int, list[Floats]], across_k: bool = True) -> dict[int, Matched]:
    """Match each K's runs to its first, which should be its best, and that to the first of the K below.

    When a cluster splits, the larger part keeps its number, and new clusters take the next numbers.
    """
    matched: dict[int, Matched] = {}
    best_below = None
    for k in sorted(runs):
        best, *others = runs[k]
        order = _column_order(best_below, best) if across_k and best_below is not None else list(range(k))
        best = best[:, order]
        ancestries = [best, *(q[:, _column_order(best, q)] for q in others)]
        matched[k] = Matched(order, ancestries, _group_into_modes(ancestries))
        best_below = best
    return matched


def _column_order(reference: Floats, q: Floats) -> list[int]:
    """The columns of `q` that match those of `reference`, and then any others, the largest first."""
    q = _nan_to_zero(q)
    matching = _core.best_match(_nan_to_zero(reference), q)
    others = set(range(q.shape[1])) - set(matching)
    if not others:
        return matching
    totals = q.sum(axis=0)
    return matching + sorted(others, key=lambda column: -totals[column])


def _nan_to_zero(q: Floats) -> Floats:
    """Individuals without calls have NaN for ancestry. `fmax` is many times quicker than `nan_to_num`."""
    return np.asarray(np.fmax(q, 0))


def similarity(a: Floats, b: Floats) -> float:
    """The similarity of two runs at one K as in pong (Behr et al. 2016), which is 1 if they are the same.

    It is the mean over matched clusters of one minus their distance. Each distance is taken among the
    individuals with some ancestry in that cluster, so a small cluster counts as much as a large one.
    """
    b = _nan_to_zero(b[:, _column_order(a, b)])
    a = _nan_to_zero(a)
    is_counted = a + b >= MIN_SUMMED_ANCESTRY / a.shape[1]
    squared_differences = np.where(is_counted, (a - b) ** 2, 0)
    n_counted = np.maximum(is_counted.sum(axis=0), 1)
    distances = np.sqrt(squared_differences.sum(axis=0) / (2 * n_counted))
    return float(np.mean(1 - distances))


def _group_into_modes(ancestries: list[Floats]) -> list[int]:
    """Each run's mode. A run joins the mode whose first run is most like it, or else starts a new one."""
    first_runs: list[Floats] = []
    groups = []
    for q in ancestries:
        similarities = [similarity(first, q) for first in first_runs]
        if max(similarities, default=0) < MIN_MODE_SIMILARITY:
            groups.append(len(first_runs))
            first_runs.append(q)
        else:
            groups.append(int(np.argmax(similarities)))
    commonest_first = np.argsort(-np.bincount(groups), kind="stable").tolist()
    return [commonest_first.index(group) + 1 for group in groups]


def mode_table(matched: dict[int, Matched], log_likelihoods: dict[int, list[float | None]]) -> pl.DataFrame:
    """A row per K and mode. `log_likelihoods` has the runs in the order in which they were matched."""
    rows = []
    for k, at_k in matched.items():
        for mode, q in enumerate(at_k.representatives, 1):
            n_runs = at_k.modes.count(mode)
            support = n_runs / len(at_k.modes)
            best_run = at_k.modes.index(mode)
            is_reported = best_run == 0
            to_reported = 1.0 if is_reported else similarity(at_k.ancestries[0], q)
            rows.append((k, mode, n_runs, support, log_likelihoods[k][best_run], to_reported, is_reported))
    return pl.DataFrame(rows, MODES, orient="row")


def sizes(fits: dict[int, Fit]) -> pl.DataFrame:
    """A row per K and cluster: its share of all ancestry, and how many have it as their main cluster."""
    rows = []
    for k, fit in fits.items():
        has_ancestry = np.isfinite(fit.q[:, 0])
        q = fit.q[has_ancestry]
        n_members = np.bincount(q.argmax(axis=1), minlength=k)
        for cluster in range(k):
            label = fit.labels[cluster] if fit.labels else None
            is_empty = n_members[cluster] == 0
            rows.append((k, cluster + 1, label, q[:, cluster].mean(), n_members[cluster], is_empty))
    return pl.DataFrame(rows, SIZES, orient="row")


def fst(g: Genotypes, fits: dict[int, Fit], threads: int) -> pl.DataFrame:
    """Hudson's Fst between each pair of clusters, corrected for sample size.

    `g` has the individuals and loci that were fitted. Fst is null for a cluster with under two individuals'
    worth of ancestry.
    """
    divergence = Divergence(g.calls, threads)
    return _fst_table({k: divergence.fst(fit.q, fit.labelled) for k, fit in fits.items() if k > 1})


def fst_of_frequencies(fits: dict[int, Fit], loci: pl.DataFrame) -> pl.DataFrame:
    """Hudson's Fst from P alone, for results without genotypes. It counts sampling error as divergence."""
    matrices = {}
    for k, fit in fits.items():
        if fit.p.size == 0:
            continue
        # A locus without calls has one placeholder in every cluster, which would count as shared diversity.
        p = fit.p[:, np.ptp(fit.p, axis=0) > 0]
        # The chance that a copy from cluster a and one from b differ, summed over loci. This is einsum
        # because a matrix product would start BLAS threads that linger.
        diversity = np.einsum("al,bl->ab", p, 1 - p)
        has_only_counted_alleles = fit.p.shape[1] == len(loci)
        matrices[k] = hudson(diversity + diversity.T if has_only_counted_alleles else diversity)
    return _fst_table(matrices)


def _fst_table(matrices: dict[int, Floats]) -> pl.DataFrame:
    rows = [(k, a + 1, b + 1, fst[a, b]) for k, fst in matrices.items() for a, b in combinations(range(k), 2)]
    return pl.DataFrame(rows, FST, orient="row").fill_nan(None)


def populations_in(individuals: pl.DataFrame) -> Groups | None:
    """The sheet's populations, if it has any with two or more individuals."""
    if "population" not in individuals:
        return None
    names = individuals["population"].drop_nulls().unique()
    if not any(is_label(str(name).strip()) for name in names):
        return None
    groups = Groups.of(individuals, "population")
    return groups if groups.sizes.max() > 1 else None


def mean_ancestry(groups: Groups, ancestries: dict[int, Floats]) -> pl.DataFrame:
    """A row per K, group and cluster. `n` counts the members that have an ancestry."""
    rows = []
    for k, q in ancestries.items():
        is_used = (groups.labels != NO_GROUP) & np.isfinite(q[:, 0])
        labels = groups.labels[is_used]
        sizes = np.bincount(labels, minlength=len(groups.names))
        totals = np.zeros((len(groups.names), k))
        np.add.at(totals, labels, q[is_used])
        for name, n, total in zip(groups.names, sizes.tolist(), totals.tolist(), strict=True):
            rows += [(k, name, n, cluster + 1, total[cluster] / n if n else None) for cluster in range(k)]
    return pl.DataFrame(rows, MEAN_ANCESTRY, orient="row")


def main_clusters(ids: pl.Series, q: Floats, given: dict[int, str] | None = None) -> Groups:
    """Each individual in the cluster that has most of its ancestry. Clusters without members are left out.

    `given` has the user's names for the clusters, by number.
    """
    has_ancestry = np.isfinite(q[:, 0])
    labels = np.where(has_ancestry, np.nan_to_num(q).argmax(axis=1), NO_GROUP)
    names = tuple((given or {}).get(number, f"cluster_{number}") for number in range(1, q.shape[1] + 1))
    groups = Groups("cluster", names, labels, ids)
    return groups.keeping(np.flatnonzero(groups.sizes).tolist())


@dataclass(frozen=True)
class ClusterStyle:
    """Names and colours, by cluster number. A cluster that has neither shows its number, in our palette."""

    names: dict[int, str] = field(default_factory=dict)
    colours: dict[int, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.names or self.colours)

    def name(self, cluster: int) -> str:
        return self.names.get(cluster, str(cluster))

    def updated(
        self, k: int, names: Iterable[object] | None, colours: Iterable[str] | None
    ) -> "ClusterStyle":
        """With a user's names or colours, one for each of K clusters. None keeps those that it has."""
        new_names, new_colours = self.names, self.colours
        if names is not None:
            new_names = dict(enumerate(_checked_names(one_each(names, k, "name")), 1))
        if colours is not None:
            new_colours = dict(enumerate(map(hex_colour, one_each(colours, k, "colour")), 1))
        return ClusterStyle(new_names, new_colours)

    def number(self, cluster: object, k: int) -> int | None:
        """The cluster that a user means by a name, or else by a number."""
        known = {str(number): number for number in range(1, k + 1)}
        known |= {name: number for number, name in self.names.items()}
        return known.get(str(cluster))

    def added_to(self, table: pl.DataFrame) -> pl.DataFrame:
        """A table of one K, with each row's cluster's name and colour."""
        cluster = pl.col("cluster")
        return table.with_columns(
            cluster.replace_strict(values, default=None, return_dtype=pl.String).alias(column)
            if values
            else pl.lit(None, pl.String).alias(column)
            for column, values in ((NAME, self.names), (COLOUR, self.colours))
        )

    @staticmethod
    def of_table(table: pl.DataFrame, k: int | None = None) -> "ClusterStyle":
        """The style that `added_to` gave a table, at one K if it has several."""
        if k is not None and "k" in table:
            table = table.filter(k=k)
        colours = {cluster: hex_colour(text) for cluster, text in _by_cluster(table, COLOUR).items()}
        return ClusterStyle(_by_cluster(table, NAME), colours)


def _by_cluster(table: pl.DataFrame, column: str) -> dict[int, str]:
    if column not in table or "cluster" not in table:
        return {}
    pairs = table.select("cluster", pl.col(column).cast(pl.String)).drop_nulls().unique()
    # A sample sheet's own column of this name describes individuals, so it varies within a cluster.
    return {} if pairs["cluster"].is_duplicated().any() else dict(pairs.rows())


def one_each(values: Iterable[object], k: int, what: str) -> list[object]:
    if isinstance(values, str | Mapping | set) or not isinstance(values, Iterable):
        raise AdmixkError(f"Give the {what}s as a list, in the order of the clusters' numbers.")
    given = list(values)
    if len(given) != k:
        raise AdmixkError(
            f"K = {k} needs {counted(k, what)}, and got {len(given)} ({listing(given) or 'none'})."
            " Give one for each cluster, or choose another K."
        )
    return given


def _checked_names(given: Sequence[object]) -> list[str]:
    names = ["" if name is None else " ".join(str(name).split()) for name in given]
    for cluster, name in enumerate(names, 1):
        if not name:
            raise AdmixkError(f"The name of cluster {cluster} is empty. Give each cluster a name.")
        # Control characters, and bytes that were not UTF-8, cannot be written into an SVG.
        if any(unicodedata.category(each) in ("Cc", "Cs") or each in "\ufffe\uffff" for each in name):
            raise AdmixkError(f"The name {name!a} has a character that is not text. Type it again.")
        if names.count(name) > 1:
            raise AdmixkError(f"Two clusters are named {name!r}. Give each its own name.")
    return names


def hex_colour(colour: object) -> str:
    """A colour as #RRGGBB, from that, #RGB, or a name of CSS's or Tableau's."""
    text = str(colour).lower().replace(" ", "")
    if match := HEX_COLOUR.fullmatch(text):
        digits = match[1] or "".join(2 * digit for digit in match[2])
        return f"#{digits.upper()}"
    from matplotlib.colors import CSS4_COLORS, TABLEAU_COLORS

    known = {**CSS4_COLORS, **TABLEAU_COLORS}
    if text in known:
        return str(known[text]).upper()
    near = get_close_matches(text, known, 1, 0.75)
    guess = f" Did you mean {near[0]}?" if near else ""
    raise AdmixkError(
        f"{colour!r} is not a colour.{guess} Give a name such as teal, or a code such as #0072B2."
    )

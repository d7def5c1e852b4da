"""Stacked bars of ancestry: the order of the individuals, their labels and the legend."""

import math
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from admixk.arguments import number
from admixk.arrays import Floats, Indices
from admixk.errors import AdmixkError, listing
from admixk.models.fit import Fit
from admixk.notes import Note, warn
from admixk.plot import style
from admixk.plot.results import Ks, k_values, table_of
from admixk.plot.style import BLACK, FONT_SIZE, GREY, NO_CLUSTER, PAGE_WIDTH, label, require, shortened
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

EXAMPLE = "result.ancestry(3)"
POINTS_PER_INCH = 72
# A 95% interval reaches this many standard errors either way.
Z_95 = 1.96
# In points: the width that an upright name of 6 points takes.
MIN_NAME_SPACING = 7.5
# In points: the smallest text that Nature's guide to figures allows.
MIN_FONT_SIZE = 5
# In points: the gap between the bars and a name, and the most that a leader line widens it to.
GAP = 3
MAX_LEADER_GAP = 28
# A leader line is hard to follow if it falls by less than this share of its run.
LEADER_SLOPE = 0.7
# The line from a name to its group, where the name had to move aside.
LEADER_LINE = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 0}
# Those with this much of one cluster look alike, so the larger K sort them.
PURE = 0.99
# Beyond this many bars, neighbours are averaged. A page's width has about as many dots at 300 an inch.
MAX_BARS = 2000
# Up to this many bars are parted by white lines, and named if they are not grouped.
MAX_WIDE_BARS = 60
# Up to this many groups are named, and have borders.
MAX_GROUP_NAMES = 150
# In inches: the width of the y axis's labels, and the height that each K adds.
Y_LABEL_WIDTH = 0.55
ROW_HEIGHT = 0.7
# A bar in no cluster is hatched, since any plain colour could be a cluster's.
HATCHED: dict[str, Any] = {"facecolor": "#eeeeee", "edgecolor": GREY, "hatch": "//////", "linewidth": 0}


class Arrangement(NamedTuple):
    """The order of the bars in a bar plot.

    Attributes:
        rows: The individuals' rows, from left to right.
        groups: Each group's name and size, from left to right. Empty if the individuals are not grouped.
    """

    rows: Indices
    groups: list[tuple[object, int]]


def ancestry(
    table: Result | Fit | pl.DataFrame,
    k: Ks = None,
    *,
    by: str | None = "population",
    order: Sequence[object] | None = None,
    along: str | None = None,
    sort_k: int | None = None,
    individual_order: Sequence[object] | None = None,
    cluster_order: Sequence[object] | None = None,
    intervals: bool = False,
    width: float | None = None,
    ax: Any = None,
) -> "Figure":
    """A row of bars for each K, from the result of a sweep or a fit, or from its `ancestry()`.

    The columns `cluster_name` and `cluster_colour`, if the table has them, give the legend and the colours.
    An individual whose proportions are null, such as an outgroup's member, gets a hatched bar.

    Args:
        k: One or several. By default a sweep's recommended K, or all that a table has.
        by: The column that groups the individuals, or None.
        order: The groups' order. By default, as they first appear.
        along: A numeric column, such as "latitude", to order by.
        sort_k: The K whose ancestry sorts the individuals within groups. By default the largest.
        individual_order: The ids that come first in their groups. The others follow, sorted as usual.
        cluster_order: The clusters' numbers, or their names at the largest K, from the foot of a bar up.
        intervals: Add a row with the 95% interval of each individual's main cluster, from a bootstrap's `se`.
        width: In inches. By default a page's, or more if there are over 62 groups.
        ax: An axis, or one for each row.
    """
    k = None if k is None else k_values(k)
    order = [] if order is None else list(order)
    first_ids = [] if individual_order is None else list(individual_order)
    width = None if width is None else number("width", width, 1, 100)
    table = require(table_of(table, "ancestry", k), EXAMPLE)
    individuals, q_by_k = ancestry_matrices(table, k)
    if sort_k is not None and sort_k not in q_by_k:
        raise AdmixkError(f"sort_k is {sort_k}, which the table lacks.")
    if by == "population" and not order:
        by = None if along else default_groups(individuals)
    require(table, "result.ancestry(3), with a sample sheet", columns=[name for name in (by, along) if name])
    if along and table[along].cast(float, strict=False).count() == 0:
        raise AdmixkError(f"along needs a column of numbers, and {along} has none.")

    sorting_q, *finer = (q for k, q in q_by_k.items() if k >= (sort_k or max(q_by_k)))
    arrangement = arrange(
        individuals, sorting_q, by=by, along=along, order=order, individual_order=first_ids, finer=finer
    )
    names = _names_to_show(individuals, arrangement)
    styles = {k: ClusterStyle.of_table(table, k) for k in q_by_k}
    given_clusters = [] if cluster_order is None else cluster_order
    first_clusters = [_cluster_number(each, styles[max(q_by_k)], max(q_by_k)) for each in given_clusters]

    n_rows = len(q_by_k) + bool(intervals)
    width = width or max(PAGE_WIDTH, Y_LABEL_WIDTH + MIN_NAME_SPACING * (len(names) + 1) / POINTS_PER_INCH)
    figure, axes = style.panels(ax, n_rows, 1, (width, 1))
    given_inches = axes[-1].get_position().width * axes[-1].figure.bbox.width / figure.dpi
    axis_points = POINTS_PER_INCH * (width - Y_LABEL_WIDTH if ax is None else given_inches)
    # The heights, in points, of the text below the last row of bars and above the first.
    below, above = draw_names(axes, names, axis_points)
    text_height = below + above
    for axis, (k, q) in zip(axes, q_by_k.items(), strict=False):
        # From the foot of a bar up.
        stack = [cluster for cluster in dict.fromkeys([*first_clusters, *range(1, k + 1)]) if cluster <= k]
        colours = [style.cluster_colour(cluster, styles[k]) for cluster in stack]
        _draw_bars(axis, q[:, np.array(stack) - 1], colours, arrangement)
        label(axis, y=f"K = {k}")
        axis.set_yticks([0, 0.5, 1] if len(q_by_k) == 1 else [])
        keys: list[tuple[str, Any]] = []
        if styles[k].names:
            keys += zip(map(styles[k].name, stack), colours, strict=True)
        if axis is axes[0] and np.isnan(q).any():
            keys.append((NO_CLUSTER, HATCHED))
        if keys:
            text_height += _draw_legend(axis, keys, axis_points, above if axis is axes[0] else 0)
    if intervals:
        _draw_intervals(axes[-1], table, q_by_k, arrangement.rows)
    if not names:
        sorted_by = f", by {along}" if along else ""
        label(axes[-1], f"{len(individuals):,} individuals{sorted_by}", axes[-1].get_ylabel())
    if ax is None:
        # A narrow figure keeps its bars wider than they are tall.
        bars_inches = ROW_HEIGHT * (n_rows + 1) * min(width / PAGE_WIDTH, 1) ** 0.5
        figure.set_figheight(0.3 + bars_inches + text_height / POINTS_PER_INCH)
    return figure


def _cluster_number(cluster: object, names: ClusterStyle, k: int) -> int:
    found = names.number(cluster, k)
    if found is None:
        known = listing(map(names.name, range(1, k + 1)), 20)
        raise AdmixkError(f"There is no cluster {cluster} at K = {k}. The clusters are {known}.")
    return found


def _names_to_show(individuals: pl.DataFrame, arrangement: Arrangement) -> list[tuple[object, int]]:
    """Each name below the bars, and how many bars it spans. There are none if they would be too many."""
    if arrangement.groups:
        return arrangement.groups if len(arrangement.groups) <= MAX_GROUP_NAMES else []
    if len(individuals) > MAX_WIDE_BARS:
        return []
    return [(name, 1) for name in individuals["individual"].gather(arrangement.rows)]


def _draw_bars(axis: "Axes", q: Floats, colours: list[str], arrangement: Arrangement) -> None:
    n_individuals = len(q)
    group_ends = np.cumsum([size for _, size in arrangement.groups], dtype=int)
    even_edges = np.linspace(0, n_individuals, min(n_individuals, MAX_BARS) + 1).astype(int)
    # A bar that averages several individuals never spans two groups.
    edges = np.union1d(even_edges, group_ends)
    sums = np.add.reduceat(np.nan_to_num(q[arrangement.rows]), edges[:-1])
    means = sums / np.diff(edges)[:, None]
    tops = means.cumsum(axis=1)
    if np.isnan(q).any():
        axis.fill_between(edges, 1, np.append(tops[:, -1], 0), step="post", **HATCHED)
    # Each cluster is painted from the floor, the last first, so that no seam shows between them.
    for cluster in reversed(range(q.shape[1])):
        heights = np.append(tops[:, cluster], 0)
        axis.fill_between(edges, heights, step="post", color=colours[cluster], linewidth=0, antialiased=False)
    if n_individuals <= MAX_WIDE_BARS:
        axis.vlines(edges[1:-1], 0, 1, color="white", linewidth=0.4)
    if len(group_ends) <= MAX_GROUP_NAMES:
        axis.vlines(group_ends[:-1], 0, 1, color=BLACK, linewidth=0.45)
    axis.set(xlim=(0, n_individuals), ylim=(0, 1), xticks=[])
    axis.spines[:].set(visible=True, linewidth=0.6)


def _draw_intervals(axis: "Axes", table: pl.DataFrame, q_by_k: dict[int, Floats], rows: Indices) -> None:
    """At the largest K that has standard errors. Within a stack, the intervals would hide one another."""
    errors = ancestry_matrices(table, column="se")[1] if "se" in table else {}
    k = max((k for k in q_by_k if k in errors and not np.isnan(errors[k]).all()), default=None)
    if k is None:
        raise AdmixkError("No K that is drawn has intervals. Sweep or fit with --bootstrap (bootstrap=200).")
    given = ClusterStyle.of_table(table, k)
    main = np.nan_to_num(q_by_k[k][rows]).argmax(axis=1)
    share, reach = q_by_k[k][rows, main], Z_95 * errors[k][rows, main]
    middles = np.arange(len(rows)) + 0.5
    colours = [style.cluster_colour(cluster + 1, given) for cluster in main]
    axis.vlines(middles, (share - reach).clip(0, 1), (share + reach).clip(0, 1), colours, linewidth=0.8)
    axis.scatter(middles, share, 4, colours, linewidths=0, clip_on=False)
    axis.set(xlim=(0, len(rows)), ylim=(0, 1), xticks=[], yticks=[0, 0.5, 1])
    label(axis, y=f"Main cluster,\n95% CI, K = {k}")


def text_points(text: str, font_size: float) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    return text_to_path.get_text_width_height_descent(text, FontProperties(size=font_size), ismath=False)[0]


def draw_names(axes: list["Axes"], names: list[tuple[object, int]], axis_points: float) -> list[float]:
    """Names go below the bars: level if they fit, and else upright. If too many, every other goes above.

    Returns the heights that they take below and above, in points.
    """
    heights = [0.0, 0.0]
    if not names:
        return heights
    texts = [shortened(name) for name, _ in names]
    sizes = np.array([size for _, size in names])
    centres = axis_points * (sizes.cumsum() - sizes / 2) / sizes.sum()

    def write(row: int, n_rows: int, positions: Floats, gap: float, **font: Any) -> None:
        """Row 0 is below the bars, and row 1 above."""
        for text, centre, position in zip(texts[row::n_rows], centres[row::n_rows], positions, strict=True):
            axes[row - 1].annotate(
                text,
                (centre / axis_points, row),
                (position / axis_points, gap if row else -gap),
                xycoords="axes fraction",
                textcoords=("axes fraction", "offset points"),
                arrowprops=LEADER_LINE | {"relpos": (0.5, 1 - row)} if gap > GAP else None,
                ha="center",
                va="bottom" if row else "top",
                parse_math=False,
                annotation_clip=False,
                **font,
            )

    for level_size in (FONT_SIZE, FONT_SIZE - 1):
        # A space keeps a name from its neighbours.
        halves = np.array([text_points(f"{text} ", level_size) for text in texts]) / 2
        if (np.append(0, centres + halves) < np.append(centres - halves, axis_points)).all():
            write(0, 1, centres, GAP, fontsize=level_size)
            return [GAP + level_size, 0]

    n_rows = 1 if len(texts) * MIN_NAME_SPACING <= axis_points else min(2, len(texts))
    room = axis_points / math.ceil(len(texts) / n_rows)
    # Names shrink to leave a quarter of their row free, so that they stay near their bars.
    spacing = min(max(0.75 * room, MIN_NAME_SPACING), room)
    font_size = min(FONT_SIZE, 0.8 * spacing)
    if font_size < MIN_FONT_SIZE:
        message = f"The {len(texts)} names under the bars are too small to print. Make the figure wider."
        warn(Note("names_crowded", message))
    for row in range(n_rows):
        positions = _pushed_apart(centres[row::n_rows], font_size / 0.8, axis_points)
        shift = np.abs(positions - centres[row::n_rows]).max()
        has_leaders = n_rows > 1 or shift > font_size / 4
        gap = min(FONT_SIZE + LEADER_SLOPE * shift, MAX_LEADER_GAP) if has_leaders else GAP
        write(row, n_rows, positions, gap, fontsize=font_size, rotation=90)
        heights[row] = gap + max(text_points(text, font_size) for text in texts[row::n_rows])
    return heights


def _pushed_apart(centres: Floats, spacing: float, length: float) -> Floats:
    """The positions between 0 and `length` that are nearest to `centres` and at least `spacing` apart."""
    from scipy.optimize import isotonic_regression

    # With the spacing taken out, the positions need only ascend, which is an isotonic regression.
    offsets = spacing * np.arange(len(centres))
    ascending = isotonic_regression(centres - offsets).x
    positions: Floats = ascending.clip(spacing / 2, length - spacing / 2 - offsets[-1]) + offsets
    return positions


def _draw_legend(axis: "Axes", keys: list[tuple[str, Any]], axis_points: float, clearance: float) -> float:
    """Above the bars by `clearance`, so that it takes none of their width. Returns its height in points."""
    from matplotlib.transforms import ScaledTranslation

    names, fills = zip(*keys, strict=True)
    # The underscores stand for an entry's patch and its margins.
    widths = [text_points(f"_____{shortened(name)}", FONT_SIZE - 1) for name in names]
    n_columns = len(names) if sum(widths) <= axis_points else max(axis_points // max(widths), 1)
    n_rows = math.ceil(len(names) / n_columns)
    lift = ScaledTranslation(0, (clearance + 1) / POINTS_PER_INCH, axis.figure.dpi_scale_trans)
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "bbox_transform": axis.transAxes + lift}
    margins = {"borderaxespad": 0, "borderpad": 0.3, "columnspacing": 1.1, "handletextpad": 0.4}
    style.legend(axis, names, fills, "", n_rows, **place, **margins)
    return n_rows * (FONT_SIZE + 1)


def ancestry_matrices(
    table: pl.DataFrame, k: Ks = None, column: str = "proportion"
) -> tuple[pl.DataFrame, dict[int, Floats]]:
    """From a long table of ancestry: a table with a row per individual, and Q at each K or at those given."""
    require(table, EXAMPLE, columns=["individual"], numeric=["cluster", column])
    keys = ["k", "cluster"] if "k" in table else ["cluster"]
    are_counts = all(table[key].dtype.is_integer() and table[key].fill_null(0).gt(0).all() for key in keys)
    if table["individual"].has_nulls() or not are_counts:
        raise AdmixkError(f"Every row needs an individual, and whole numbers from 1 in {listing(keys)}.")
    has_repeats = table.select("individual", *keys).is_duplicated().any()
    if has_repeats or ("k" in table and (table["cluster"] > table["k"]).any()):
        raise AdmixkError("The table must have one row for each individual and cluster of a K.")

    individuals = table.unique("individual", keep="first", maintain_order=True)
    ids = pl.Enum(individuals["individual"].cast(pl.String))
    rows = table["individual"].cast(pl.String).cast(ids).to_physical().to_numpy()
    clusters = table["cluster"].to_numpy()
    proportions = table[column].to_numpy()
    ks = table["k"].to_numpy() if "k" in table else np.full(len(table), clusters.max())
    present = np.unique(ks).tolist()
    q_by_k = {}
    for each in present if k is None else k_values(k):
        if each not in present:
            raise AdmixkError(f"K = {each} is not there to draw. The ancestry has K = {listing(present)}.")
        is_at_k = ks == each
        q = np.zeros((len(individuals), each))
        q[rows[is_at_k], clusters[is_at_k] - 1] = proportions[is_at_k]
        q_by_k[each] = q
    return individuals, q_by_k


def default_groups(individuals: pl.DataFrame) -> str | None:
    """The column to group by if the user names none: `population`, unless it hardly groups anybody."""
    if "population" not in individuals:
        return None
    # Groups that average under two members only clutter a figure.
    max_populations = max(len(individuals) // 2, 1)
    return "population" if individuals["population"].n_unique() <= max_populations else None


def arrange(
    individuals: pl.DataFrame,
    q: Floats,
    *,
    by: str | None,
    along: str | None,
    order: Sequence[object] = (),
    individual_order: Sequence[object] = (),
    finer: Sequence[Floats] = (),
) -> Arrangement:
    """Put the individuals in the order of their bars.

    Args:
        q: The ancestry that sorts the individuals within a group.
        by: The column that groups the individuals.
        along: A numeric column that sorts them in place of `q`. Without `order`, it sorts the groups too.
        order: The groups that come first. The others follow as they first appear.
        individual_order: The ids that come first in their groups.
        finer: The ancestry at larger K, in order. It sorts those who are all of one cluster in `q`.
    """
    q = np.nan_to_num(q).clip(max=PURE if finer else np.inf)
    finer_clusters = np.array([np.arange(len(q)), *(each.argmax(axis=1) for each in reversed(finer))])
    group_of_row = individuals[by].to_list() if by else [None] * len(q)
    members: dict[object, list[int]] = {}
    for row, group in enumerate(group_of_row):
        members.setdefault(group, []).append(row)

    groups = _in_users_order(members, order, by)
    if along:
        coordinate = individuals[along].cast(pl.Float64, strict=False).to_numpy()
        if not order:
            groups.sort(key=lambda group: _mean_coordinate(coordinate[members[group]]))

    ranks = _ranks(individuals["individual"], individual_order)
    sorted_rows = []
    for group in groups:
        rows = np.array(members[group])
        rows = rows[np.lexsort(finer_clusters[:, rows])]
        within = np.argsort(coordinate[rows], kind="stable") if along else _by_main_cluster(q[rows])
        rows = rows[within]
        sorted_rows.append(rows[np.argsort(ranks[rows], kind="stable")])
    sizes = [(group, len(members[group])) for group in groups] if by else []
    return Arrangement(np.concatenate(sorted_rows), sizes)


def _in_users_order(groups: Iterable[object], order: Sequence[object], by: str | None) -> list[object]:
    """Names are compared as text, so that "1" finds the group 1."""
    groups = list(groups)
    by_text = {str(group): group for group in groups}
    unknown = [name for name in order if str(name) not in by_text]
    if unknown:
        known = listing(by_text, 20) if by else "not given"
        by_lower_case = {text.casefold(): text for text in by_text}
        near = get_close_matches(str(unknown[0]).casefold(), by_lower_case, 1)
        guess = f" Did you mean {by_lower_case[near[0]]}?" if near else ""
        raise AdmixkError(f"order names {listing(unknown)}, but the groups are {known}.{guess}")
    first = [by_text[str(name)] for name in order]
    return list(dict.fromkeys(first + groups))


def _ranks(ids: pl.Series, individual_order: Sequence[object]) -> Indices:
    """Each individual's place in the user's order. Those that it lacks share the last."""
    places = {name: place for place, name in enumerate(dict.fromkeys(map(str, individual_order)))}
    texts = ids.cast(pl.String).to_list()
    known = set(texts)
    if unknown := [name for name in places if name not in known]:
        raise AdmixkError(
            f"There is no individual {listing(unknown, 5)}. The ids are like {listing(texts, 3)}."
        )
    return np.array([places.get(name, len(places)) for name in texts])


def _mean_coordinate(coordinate: Floats) -> float:
    """The mean of the known values. If there are none it is infinite, which sorts last."""
    known = coordinate[np.isfinite(coordinate)]
    return float(known.mean()) if len(known) else np.inf


def _by_main_cluster(q: Floats) -> Indices:
    """A block for each main cluster: the commonest, and then always the most mixed with the one before.

    Each is sorted by its own cluster, with its mixed end towards the neighbour that it is mixed with, so that
    a gradient shows no false step. Those in no cluster come last.
    """
    main_cluster = np.where(q.any(axis=1), q.argmax(axis=1), -1)
    blocks = {main: np.flatnonzero(main_cluster == main) for main in np.unique(main_cluster) if main >= 0}
    means = {main: q[rows].mean(axis=0) for main, rows in blocks.items()}
    chain = sorted(blocks, key=lambda main: -len(blocks[main]))
    pieces = []
    for at in range(len(chain)):
        main = chain[at]
        chain[at + 1 :] = sorted(chain[at + 1 :], key=lambda other: -means[main][other] - means[other][main])
        rows = blocks[main][np.argsort(-q[blocks[main], main], kind="stable")]
        faces_left = means[main][chain[:at]].sum() > means[main][chain[at + 1 :]].sum()
        pieces.append(rows[::-1] if faces_left else rows)
    return np.concatenate([*pieces, np.flatnonzero(main_cluster < 0)])

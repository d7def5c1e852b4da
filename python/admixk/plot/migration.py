"""A migration surface on a map and in a sentence, and how well it fits, from the tables that it saves."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.geo.coordinates import Coordinates
from admixk.geo.projection import MapProjection
from admixk.plot.basemap import Basemap
from admixk.plot.style import BLACK, BLUE, FONT_SIZE, GREY, PAGE_WIDTH, RED, label, panels
from admixk.results import phrases

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Brown for barriers and green-blue for corridors, as readers know them from EEMS. They stay apart with any
# common colour blindness.
COLOURS = ("#7F3B08", "#D9781B", "#FBC888", "#FFFFFF", "#9ADBD3", "#2AA198", "#01554D")
# Without land, this shows where the surface, which may be white, fades or ends.
BACKGROUND = "#E6E6E6"
# Marks an image that a viewer may enlarge by itself, as long as it smooths the pixels.
SMOOTH_IMAGE = "smooth-image"
# The scale reaches at least 10-fold either way, so that a flat map looks flat, and at most FEEMS's 100-fold.
SCALE_RANGE = (1.0, 2.0)
# Along the longer side of the surface.
N_PIXELS = 200
# An edge's colour spreads this far, in edge lengths.
BLUR = 0.45
# The opacity of the surface far from any sample.
MIN_OPACITY = 0.12


def describe_surface(tables: dict[str, pl.DataFrame]) -> str:
    fit = tables["fit"].row(0, named=True)
    if fit["is_flat"]:
        return f"The map is flat: the data support no barrier or corridor. {_score(fit)}".strip()
    weights = tables["edges"]["weight"].to_numpy()
    span = phrases.significant(weights.max() / weights.min(), 2)
    return f"Effective migration varies {span}-fold. {_score(fit)}".strip()


def _score(fit: dict[str, Any]) -> str:
    # Earlier releases saved none.
    share = fit.get("error_removed")
    if share is None:
        return ""
    change = f"removes {share:.0%} of" if share >= 0 else f"adds {-share:.0%} to"
    spread = f"{fit['error_removed_se']:.0%}"
    return f"On held-out loci, a surface {change} the error of uniform migration (SE {spread})."


def migration_map(tables: dict[str, pl.DataFrame], **view: Any) -> "Figure":
    """`view` has the options of `Basemap.around`."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    fit = tables["fit"].row(0, named=True)
    nodes = Coordinates(tables["nodes"].select("x", "y").to_numpy(), fit["on_sphere"])
    sampled = tables["nodes"].filter(pl.col("individuals") > 0)
    sites = sampled.select("site_x", "site_y").to_numpy()
    projection = MapProjection.fitting(nodes)
    points = projection.forward(nodes.points)
    basemap = Basemap.around(points, projection, **view)
    axis = basemap.axis
    if basemap.land is None:
        axis.set_facecolor(BACKGROUND)

    centres, values, opacity = _pixels(tables["edges"], points)
    seen = values[opacity > 0.5]
    limit = float(np.clip(np.abs(seen).max(initial=0), *SCALE_RANGE))
    colours = ScalarMappable(
        Normalize(-limit, limit), LinearSegmentedColormap.from_list("migration", COLOURS)
    )
    image = colours.to_rgba(values, bytes=True)
    image[..., 3] = 255 * opacity
    half = (centres[1, 1] - centres[0, 0]) / 2
    (left, bottom), (right, top) = centres[0, 0] - half, centres[-1, -1] + half
    extent = left, right, bottom, top
    axis.imshow(image, extent=extent, origin="lower", interpolation="bilinear", gid=SMOOTH_IMAGE, zorder=1)
    axis.set(xlim=(basemap.low[0], basemap.high[0]), ylim=(basemap.low[1], basemap.high[1]))

    basemap.draw_sites(projection.forward(sites), BLACK, "white")
    _draw_key(axis, colours, limit)
    flat = "No barrier or corridor is supported. " if fit["is_flat"] else ""
    basemap.remark(f"{flat}Dots are samples, and the surface fades away from them.")
    return basemap.figure


def _pixels(edges: pl.DataFrame, points: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre, the relative weight and the opacity of each pixel."""
    from scipy.ndimage import gaussian_filter
    from scipy.spatial import KDTree

    first, second = points[edges.select("node1", "node2").to_numpy().T]
    length = np.quantile(np.linalg.norm(first - second, axis=1), 0.75)
    low, high = points.min(axis=0) - length, points.max(axis=0) + length
    pixel = (high - low).max() / N_PIXELS
    x, y = np.meshgrid(*(np.arange(start, stop, pixel) for start, stop in zip(low, high, strict=True)))
    centres = np.stack([x, y], axis=-1)
    to_edge, nearest = KDTree((first + second) / 2).query(centres)

    def blurred(image: Floats) -> Floats:
        smooth: Floats = gaussian_filter(image, BLUR * length / pixel, mode="nearest")
        return smooth

    values = blurred(edges["log10_relative"].to_numpy()[nearest])
    support = blurred(edges["support"].to_numpy()[nearest])
    # Blurring and then sharpening the graph's area rounds off its ragged rim.
    is_covered = (to_edge < 0.6 * length).astype(float)
    coverage = ((blurred(is_covered) - 0.45) * 6).clip(0, 1)
    opacity = coverage * (MIN_OPACITY + (1 - MIN_OPACITY) * support)
    return centres, values, opacity


def _draw_key(axis: "Axes", colours: Any, limit: float) -> None:
    key = axis.figure.colorbar(colours, cax=axis.inset_axes((1.03, 0.2, 0.03, 0.6)))
    factors = [factor for factor in (3, 10, 30, 100) if np.log10(factor) <= limit]
    names = [*(f"1/{factor}" for factor in factors[::-1]), "1", *map(str, factors)]
    key.set_ticks([*-np.log10(factors[::-1]), 0, *np.log10(factors)], labels=names)
    key.set_label("Effective migration, relative to the mean", fontsize=FONT_SIZE)
    key.ax.tick_params(labelsize=FONT_SIZE - 1, length=2, width=0.5)
    key.ax.spines[:].set_linewidth(0.5)


def migration_fit(surface: Any, *, ax: Any = None) -> "Figure":
    """Observed genetic distances against geographic and fitted ones, and the choice of smoothing.

    Args:
        surface: The result of `admixk.migration`, or of a sweep that made a surface.
    """
    surface = getattr(surface, "migration", surface)
    if getattr(surface, "KIND", None) != "migration":
        raise AdmixkError("This figure draws from the result of admixk.migration.")
    n_panels = 2 if surface.cross_validation.is_empty() else 3
    figure, axes = panels(ax, 1, n_panels, (PAGE_WIDTH * n_panels / 3, 2.4))
    pairs = surface.distances
    opacity = float(np.clip(20 / np.sqrt(len(pairs)), 0.05, 0.7))
    for axis, name in zip(axes, ("geographic", "fitted"), strict=False):
        axis.plot(
            pairs[name], pairs["observed"], ".", ms=3.5, mew=0, color=BLUE, alpha=opacity, rasterized=True
        )
    label(axes[0], "Distance (km)" if surface.on_sphere else "Distance", "Observed genetic distance")
    middle = pairs["fitted"].to_numpy().mean()
    axes[1].axline((middle, middle), slope=1, color=BLACK, linewidth=0.6)
    label(axes[1], "Fitted genetic distance", "Observed genetic distance")
    if surface.error_removed is not None:
        score = f"Held-out error removed:\n{surface.error_removed:.0%} (SE {surface.error_removed_se:.0%})"
        axes[1].text(1, 0.03, score, transform=axes[1].transAxes, ha="right", fontsize=FONT_SIZE - 1)
    if n_panels == 3:
        _draw_errors(axes[2], surface.cross_validation)
    return figure


def _draw_errors(axis: "Axes", table: pl.DataFrame) -> None:
    for (has_own,), rows in table.group_by("node_variances", maintain_order=True):
        name, shade = ("Variance per site", BLUE) if has_own else ("One variance", GREY)
        x, y, spread = rows.select("smoothing", "error", "standard_error").to_numpy().T
        axis.plot(x, y, ".-", color=shade, linewidth=0.9, ms=4, label=name)
        axis.fill_between(x, y - spread, y + spread, color=shade, alpha=0.15, linewidth=0)
    chosen = table.filter("chosen")
    axis.plot(chosen["smoothing"], chosen["error"], "o", mfc="none", color=RED, ms=7, label="Chosen")
    axis.set_xscale("log")
    axis.minorticks_off()
    axis.ticklabel_format(axis="y", useOffset=False)
    axis.legend(frameon=False, fontsize=FONT_SIZE - 1, handlelength=1.2)
    label(axis, "Smoothing", "Cross-validation error")

"""The command `pca`."""

from pathlib import Path
from typing import Annotated, Any

import admixk
from admixk import plot
from admixk.cli import display
from admixk.cli.flags import FILTERS, OUT, READING, THREADS, flags, load, load_unknowns, takes
from admixk.data.groups import find_column
from admixk.errors import AdmixkError
from admixk.files import refuse_earlier
from admixk.notes import Note, warn
from admixk.output.analysis import save_files

# No file of a sweep has such a name, so they may go in its folder.
FILES = ("pca.components.tsv", "pca.axes.tsv", "pca.loadings.tsv", "pca.projected.tsv", "pca.pdf", "pca.png")


@takes(flags(admixk.pca, "n_axes"), THREADS, READING, FILTERS)
def pca(
    file: Path,
    /,
    *,
    project: Path | None = None,
    axes: tuple[int, int] = (1, 2),
    by: str | None = None,
    out: Annotated[Path | None, OUT] = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Compute the principal components of everybody, with loadings and a figure.

    Args:
        file: The genotypes.
        project: Genotypes of further individuals, to place on those axes without shaping them.
        axes: The two that the figure shows, as --axes 3 4.
        by: The column of the sample sheet that colours the figure. By default, the population.
        out: A folder for the tables and the figure.
        overwrite: Replace those that are in that folder.
    """
    refuse_earlier(FILES, out, overwrite)
    if min(axes) < 1:
        raise AdmixkError("The axes are numbered from 1, as in --axes 1 2.")
    new = load_unknowns(project, options) if project else None
    g = load(file, options)
    column = find_column(g.individuals, by) if by else "population"
    found = admixk.pca(g, max(options["n_axes"], *axes), threads=options["threads"])
    projected = found.project(new, threads=options["threads"]) if new else None
    if out is not None:
        x, y = (f"pc{axis}" for axis in axes)
        draw = None
        if max(axes) <= len(found.axes):
            draw = plot.ordination(found, x=x, y=y, by=column, projected=projected).savefig
        else:
            warn(Note("too_few_axes", f"These data have no PC{max(axes)}, so there is no figure."))
        contents = (found.components, found.axes, found.loadings, projected, draw, draw)
        save_files(dict(zip(FILES, contents, strict=True)), out, overwrite)
    formats = display.FORMATS | {"variance_share": ".2%"}
    display.show_table(found.axes, "axis eigenvalue variance_share p_value", formats=formats)
    display.show_saved(out, report=None)
    return {"axes": found.axes}

"""Which columns of a table are calls, and the tables of individuals and loci from the rest."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.errors import AdmixkError, counted, listing
from admixk.io.columns import describes_individuals, describes_location, meaning, standard_names
from admixk.io.dataset import locus_table, numbered_individuals
from admixk.io.tables.cells import (
    HAS_DIGIT,
    NO_HEADING,
    Kind,
    describes_rows,
    kind,
    odd_words,
    site_meaning,
    words_around_loci,
)
from admixk.io.tables.grid import Grid
from admixk.io.text.labels import NUMBER, Labels, look_up
from admixk.io.text.rows import SAMPLED_COLUMNS, SAMPLED_ROWS, Source, first_index, padded
from admixk.io.text.table import as_positions, notes_on_stray_rows
from admixk.notes import Note

# Diploid counts have at most four values with the missing code, so five different ones are names.
MIN_ROW_NAMES = 5


@dataclass
class Block:
    """A table's calls as typed, and its other columns. All are known by their place in the file."""

    grid: Grid
    labels: Labels
    columns: NDArray[np.intp]
    others: dict[int, pl.Series]

    @cached_property
    def headings(self) -> list[str]:
        return [self.grid.headings[index] for index in self.columns.tolist()]

    def count(self, names: Collection[str]) -> NDArray[np.intp]:
        """How many cells of each column of calls hold one of these labels."""
        if not names:
            return np.zeros(len(self.columns), np.intp)
        counts: NDArray[np.intp] = self.labels.where(names).sum(axis=0)
        return counts

    def without(self, is_other: NDArray[np.bool_]) -> "Block":
        """The block with these of its columns moved from the calls to the others."""
        if not is_other.any():
            return self
        if is_other.all():
            raise self.grid.body[0].fault("found no columns of calls. Check the file, or give --format.")
        moved = {int(self.columns[at]): self.labels.column(int(at)) for at in np.flatnonzero(is_other)}
        kept = replace(self.labels, codes=self.labels.codes.compress(~is_other, axis=1))
        # From here on, every label is one that a call has.
        used = kept.used()
        is_used = np.array([name in used for name in kept.names])
        numbers = (np.cumsum(is_used) - 1).astype(np.int16)
        labels = Labels(look_up(numbers, kept.codes), list(compress(kept.names, is_used)), kept.rows)
        return Block(self.grid, labels, self.columns[~is_other], dict(sorted((self.others | moved).items())))

    def refuse(self, wrong: Collection[str], remedy: str) -> None:
        """Raise an error at the first of these labels, if there are any."""
        if wrong:
            row, at = np.argwhere(self.labels.where(wrong))[0]
            label = self.labels.names[self.labels.codes[row, at]]
            column = int(self.columns[at])
            heading = self.grid.headings[column]
            place = f"column {column + 1}" + f" ({heading[:30]})" * bool(heading)
            raise self.labels.rows[int(row)].fault(f"found the value {label[:30]!r} in {place}. {remedy}")


def read_block(
    grid: Grid,
    could_be_call: Callable[[str], bool],
    *,
    loci_in_rows: bool,
    leading_columns: int | None = None,
    is_call: Callable[[str], bool] | None = None,
) -> Block:
    """The table, without the columns whose heading or content shows that they are not calls.

    Args:
        could_be_call: Whether a cell is of the calls' kind. A column of such cells stays with the calls even
            if they are wrong, so that it is refused and not left out.
        is_call: A stricter test, for the columns at either end.
    """
    is_explained = _explained_columns(grid, loci_in_rows)
    start, stop = _find_ends(grid, is_explained, is_call or could_be_call, leading_columns)
    labels, rest = Labels.read(grid.body, grid.width, slice(start, stop), verbatim=True)
    places = [*range(start), *range(stop, grid.width)]
    others = dict(zip(places, rest, strict=True))
    block = Block(grid, labels, np.arange(start, stop), others)

    is_other = is_explained[start:stop].copy()
    filled = {name for name in labels.names if kind(name) is not Kind.MISSING}
    unlike = {name for name in filled if not could_be_call(name)}
    if unlike:
        n_unlike = block.count(unlike)
        # A word that many columns have is an unknown missing code, which must be refused by name.
        if (n_unlike > 0).mean() <= 0.5 or len(unlike) > MIN_ROW_NAMES:
            is_other |= n_unlike > block.count(filled - unlike)
    if grid.has_header and "" in labels.names:
        # An empty column without a heading is only a space, and one that is headed unlike the loci is none.
        unheaded = [at for at, heading in enumerate(block.headings) if not heading]
        for at in unheaded + odd_words(block.headings):
            is_other[at] |= (labels.codes[:, at] == labels.names.index("")).all()
    if not loci_in_rows and leading_columns is None:
        # Traits are scored with a digit or a letter, as some calls are, so only their headings show them.
        kept = np.flatnonzero(~is_other)
        for at in kept[words_around_loci(list(compress(block.headings, ~is_other)))]:
            cells = {labels.names[code] for code in np.unique(labels.codes[:, at])}
            is_other[at] = all(len(cell) == 1 for cell in cells & filled)
    return block.without(is_other)


def _explained_columns(grid: Grid, loci_in_rows: bool) -> NDArray[np.bool_]:
    """Which headings show that their columns are not calls."""
    headings = grid.headings
    last = grid.width - SAMPLED_COLUMNS
    is_explained = np.zeros(grid.width, bool)
    for index, heading in enumerate(headings):
        # A wide table has mostly numbered loci, which would be slow to look up.
        if heading and (not SAMPLED_COLUMNS <= index < last or not HAS_DIGIT.search(heading)):
            is_explained[index] = grid.is_explained(index, loci_in_rows=loci_in_rows)
    n_unheaded = first_index(not NO_HEADING.fullmatch(heading) for heading in headings)
    is_explained[: n_unheaded or 0] = True
    is_explained[0] |= _starts_with_names(grid)
    # R calls a column without a heading "X", which is no coordinate unless there is a Y.
    if "X" in headings and "X.1" in headings and "Y" not in headings and headings.index("X") > 1:
        is_explained[headings.index("X")] = False
    if loci_in_rows and "A3" in headings:
        # These are individuals, and not PLINK's two alleles.
        is_explained[[heading in ("A1", "A2") for heading in headings]] = False
    return is_explained


def _starts_with_names(grid: Grid) -> bool:
    """Whether the first column names the rows or their groups, though its cells could be calls."""
    if not grid.has_header and grid.width > 2:
        # Populations or contigs may stand in front of the ids or positions.
        second = grid.sample[1]
        if len(set(second)) > max(MIN_ROW_NAMES, len(second) / 2) and kind(second[-1]) is not grid.coding:
            return True
    cells = grid.sampled_cells(0)
    # At a microsatellite too, everyone may differ. Ids are in order, or are not written like the calls.
    is_in_order = cells in (sorted(cells), sorted(cells, key=lambda cell: (len(cell), cell)))
    is_unlike_calls = grid.coding is Kind.DIGIT or all(kind(cell) is not grid.coding for cell in cells)
    return len(set(cells)) == len(cells) >= MIN_ROW_NAMES and (is_in_order or is_unlike_calls)


def _find_ends(
    grid: Grid, is_explained: NDArray[np.bool_], is_call: Callable[[str], bool], leading_columns: int | None
) -> tuple[int, int]:
    """The first column of calls and one past the last, as a sample of the rows shows them."""

    def holds_calls(index: int) -> bool:
        cells = grid.sampled_cells(index)
        return not is_explained[index] and sum(map(is_call, cells)) >= len(cells) / 2

    columns = range(grid.width)
    start = first_index(map(holds_calls, columns)) if leading_columns is None else leading_columns
    last = next(filter(holds_calls, reversed(columns)), -1)
    if start is None or last < start:
        raise grid.body[0].fault(
            "found no columns of calls. For another format give --format, for haploids or polyploids"
            " --ploidy, and for another missing code --missing."
        )
    return start, last + 1


class Described(NamedTuple):
    individuals: pl.DataFrame
    loci: pl.DataFrame
    has_ids: bool
    notes: tuple[Note, ...]


def name_column(headings: list[str], columns: dict[int, pl.Series], *, loci_in_rows: bool) -> int | None:
    """Which of the other columns names the rows: by its heading, or as the first that seldom repeats."""
    if loci_in_rows:
        headed = [at for at in columns if site_meaning(headings[at]) == "locus"]
        headed += [at for at in columns if meaning(headings[at]) == "individual"]
    else:
        names = standard_names([headings[at] for at in columns])
        headed = [at for at, name in zip(columns, names, strict=True) if name == "individual"]
    if headed:
        return headed[0]

    def could_name(at: int) -> bool:
        is_known = site_meaning(headings[at]) if loci_in_rows else describes_individuals(headings[at])
        cells = columns[at][:SAMPLED_ROWS]
        are_decimals = all(NUMBER.fullmatch(cell) and not cell.isdecimal() for cell in cells)
        is_measure = at > 0 and (are_decimals or describes_rows(headings[at], loci_in_rows=loci_in_rows))
        return not is_known and not is_measure and (columns[at] != "").any()

    candidates = list(filter(could_name, columns))
    n_names = {at: columns[at].n_unique() for at in candidates}
    # Ids may repeat, but populations and the like have under half as many values as there are rows.
    varied = [at for at in candidates if 2 * n_names[at] >= len(columns[at])]
    # R and pandas number the rows in a column without a heading, in front of the ids.
    if len(varied) > 1 and not headings[varied[0]] and headings[varied[1]]:
        first, second = (columns[at] for at in varied[:2])
        if first.str.contains(r"^\d+$").all() and second.is_unique().all() and kind(second[0]) is Kind.TEXT:
            return varied[1]
    mostly_unique = [at for at in varied if 2 * n_names[at] > len(columns[at])]
    return next(iter(mostly_unique + varied), 0 if 0 in candidates else None)


def describe(
    block: Block,
    names: list[str],
    *,
    loci_in_rows: bool,
    rows_per_call: int = 1,
    alleles: pl.Series | None = None,
) -> Described:
    """The tables of individuals and loci. `names` are of whichever are not in rows."""
    grid = block.grid
    columns = {
        at: cells.gather_every(rows_per_call)
        for at, cells in block.others.items()
        if grid.headings[at] or (cells != "").any()
    }
    headings = list(grid.headings)
    for at in columns:
        headings[at] = "" if NO_HEADING.fullmatch(headings[at]) else headings[at]
    if loci_in_rows and not grid.loci_in_rows and {0, 1} <= set(columns) and grid.starts_with_places:
        headings[:2] = "chrom", "pos"
    named_by = name_column(headings, columns, loci_in_rows=loci_in_rows)
    n_rows = len(grid.body) // rows_per_call
    column_names = _text(pl.Series(names, dtype=pl.String))
    if loci_in_rows:
        individuals = _individuals_in_columns(block, column_names)
        loci = _loci(headings, columns, named_by, n_rows, alleles)
    else:
        individuals = _individuals({at: headings[at] for at in columns}, columns, named_by)
        loci = locus_table(len(names), locus=column_names, alleles=alleles)
    individuals, has_ids = _with_ids(individuals, grid.body.path, len(names) if loci_in_rows else n_rows)

    def is_understood(at: int) -> bool:
        """Whether a column has a use of its own, as ids, populations and coordinates do."""
        heading = headings[at]
        if loci_in_rows:
            return describes_rows(heading, loci_in_rows=True)
        is_label = not grid.has_header and at < block.columns[0] and kind(columns[at][0]) is Kind.TEXT
        return (
            is_label or bool(meaning(heading)) or describes_location(heading) or heading.lower() == "ploidy"
        )

    others = [
        headings[at] or f"column {at + 1}" for at in columns if at != named_by and not is_understood(at)
    ]
    how_many = counted(len(others), "column was", "columns were")
    text = f"{how_many} not read as calls: {listing(others, len(others))}."
    notes = [Note("columns_not_calls", text)] if others else []
    left_out = [row for row in grid.stray if not (loci_in_rows and row in grid.column_descriptions)]
    notes += notes_on_stray_rows(left_out)
    return Described(individuals, loci, has_ids, tuple(notes))


def _individuals_in_columns(block: Block, ids: pl.Series) -> pl.DataFrame:
    """The ids, with what any rows such as "Pop" below the header have in each individual's first column."""
    firsts = block.columns[:: len(block.columns) // len(ids)]
    rows = [padded(row.cells(), block.grid.width) for row in block.grid.column_descriptions]
    columns = [ids, *(_text(pl.Series(cells).gather(firsts)) for cells in rows)]
    names = standard_names(["individual", *(cells[0] for cells in rows)])
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def refuse_long_table(block: Block) -> None:
    """Genotyping software exports a row for each call, which would be read as individuals with one locus."""
    grid = block.grid
    repeating = {at: cells for at, cells in block.others.items() if 1 < cells.n_unique() <= len(cells) / 2}
    headings = [grid.headings[at] for at in repeating]
    are_headed = "locus" in map(site_meaning, headings) and "individual" in map(meaning, headings)
    # Whatever the headings, each of some names then occurs once with each of some others.
    are_crossed = len(block.columns) <= 2 and any(
        first.n_unique() * second.n_unique() == len(first) == len(set(zip(first, second, strict=True)))
        for first, second in combinations(repeating.values(), 2)
    )
    if are_headed or are_crossed:
        raise grid.body[0].fault(
            "this table has a row for each individual at each locus. Pivot it, so that each individual has"
            " one row and each locus its own columns."
        )


def _text(cells: pl.Series) -> pl.Series:
    return cells.replace("", None)


def _individuals(headings: dict[int, str], columns: dict[int, pl.Series], ids: int | None) -> pl.DataFrame:
    if ids is not None and meaning(headings[ids]) != "individual":
        headings[ids] = "individual"
    if ids is not None and not any(heading for at, heading in headings.items() if at != ids):
        # Without a header, a column of repeated names beside the ids is the population.
        repeating = [at for at, cells in columns.items() if 2 * cells.n_unique() <= len(cells)]
        beside = [at for at in (ids + 1, ids - 1) if at in repeating]
        headings |= dict.fromkeys(beside[:1], "population")
    names = standard_names(list(headings.values()))
    return pl.DataFrame({name: _text(cells) for name, cells in zip(names, columns.values(), strict=True)})


def _loci(
    headings: list[str],
    columns: dict[int, pl.Series],
    names: int | None,
    n_loci: int,
    alleles: pl.Series | None,
) -> pl.DataFrame:
    sites = {site_meaning(headings[at]): _text(columns[at]) for at in reversed(columns)}
    contigs, positions = sites.get("contig"), sites.get("position")
    locus = pl.lit(None, pl.String) if names is None else pl.lit(_text(columns[names]).replace(".", None))
    if positions is not None:
        positions = as_positions(positions)
        if contigs is not None:
            # As in a VCF, a locus without a name is called by its place.
            locus = locus.fill_null(pl.lit(contigs + ":" + positions.cast(pl.String)))
    if alleles is not None and "ref" in sites and "alt" in sites:
        alleles = _name_numbered_alleles(alleles, sites["ref"] + "," + sites["alt"])
    return locus_table(n_loci, locus=locus, contig=contigs, position=positions, alleles=alleles)


def _name_numbered_alleles(alleles: pl.Series, listed: pl.Series) -> pl.Series:
    """Calls such as 0/1 number REF and ALT, as in a VCF. Each gets its name, if all have one."""
    numbers = alleles.list.eval(pl.element().cast(pl.Int64, strict=False))
    names = listed.str.split(",").list.gather(
        numbers.list.eval(pl.element().fill_null(2**20)), null_on_oob=True
    )
    n_called = alleles.list.len() - alleles.list.count_matches(".")
    if (names.list.drop_nulls().list.len() == n_called).fill_null(False).all():
        return names.list.eval(pl.element().fill_null("."))
    return alleles


def _with_ids(individuals: pl.DataFrame, path: Path, n_individuals: int) -> tuple[pl.DataFrame, bool]:
    """The table of individuals with a column of ids, and whether those are the user's own."""
    # vcftools --012 numbers the rows, and names them in a file of its own.
    id_file = Path(f"{path}.indv")
    if id_file.is_file():
        ids = [row.text.strip() for row in Source(id_file).rows()]
        if len(ids) != n_individuals:
            raise AdmixkError(
                f"{id_file} names {len(ids):,} individuals for {n_individuals:,} rows. Copy both again."
            )
        return pl.DataFrame({"individual": ids}), True
    if "individual" in individuals and individuals["individual"].is_not_null().any():
        return individuals, True
    others = individuals.drop("individual", strict=False).get_columns()
    return numbered_individuals(n_individuals).hstack(others), False

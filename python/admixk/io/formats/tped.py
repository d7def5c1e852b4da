"""PLINK's transposed text `.tped`, with its `.tfam`: a row for each locus, with everyone's two alleles."""

import polars as pl

from admixk.errors import AdmixkError
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.formats.ped import Layout, calls_from_pairs, find_layouts, first_tokens, read_pairs
from admixk.io.formats.plink import read_fam, without_negative_positions
from admixk.io.text.labels import NUMBER
from admixk.io.text.long_files import as_position
from admixk.io.text.non_data_rows import notes_on_stray_rows
from admixk.io.text.rows import Row, Source

SITE_COLUMNS = "contig, id, centimorgans, position"
# As in a .map, the centimorgans may be absent.
MIN_SITE_COLUMNS = 3
N_SITE_COLUMNS = 4


def looks_like_tped(source: Source) -> bool:
    """Its rows say little by themselves, so it takes a .tfam beside it that they fit."""
    tfam_path = source.companion(".tfam")
    if not tfam_path.is_file():
        return False
    try:
        _fitting_layouts(source, len(read_fam(tfam_path)))
    except AdmixkError:
        return False
    return _is_site(source.rows()[-1])


def read_tped(source: Source, *, missing: str | None = None) -> Dataset:
    individuals = read_fam(source.companion(".tfam", ".fam"))
    layout, labels, leading = read_pairs(_fitting_layouts(source, len(individuals)))
    if source.ends_in_mid_line and len(layout.rows) > 1 and not layout.is_compound:
        labels.refuse_cut_ending()
    positions = pl.select(as_position(pl.lit(leading[-1]))).to_series()
    for index in positions.is_null().arg_true().head(1):
        raise layout.rows[index].fault(
            f"the position {leading[-1][index]!r} is not a number. The columns are: {SITE_COLUMNS}."
        )
    copies = labels.codes.reshape(len(layout.rows), -1, 2).transpose(1, 0, 2)
    calls, alleles, notes = calls_from_pairs(labels, copies, missing)
    # What passed for a title may be all that is left of the first locus.
    notes += notes_on_stray_rows(source.rows()[: -len(layout.rows)])
    loci = locus_table(calls.n_loci, locus=leading[1], contig=leading[0], position=positions, alleles=alleles)
    g = Dataset(calls, individuals, loci, layout="PLINK tped", remarks=notes)
    return without_negative_positions(g, source.path)


def _is_site(row: Row) -> bool:
    """Whether a row has centimorgans or a position in its third column, and more columns after it."""
    cells = first_tokens(row)
    return len(cells) > MIN_SITE_COLUMNS and bool(NUMBER.fullmatch(cells[2]))


def _fitting_layouts(source: Source, n_individuals: int) -> list[Layout]:
    layouts = find_layouts(source.rows(), n_individuals, _is_site)
    fitting = [layout for layout in layouts if layout.n_leading == N_SITE_COLUMNS]
    # With compound calls, a .tfam that is a line too long would also leave three columns.
    fitting = fitting or [
        layout for layout in layouts if layout.n_leading == MIN_SITE_COLUMNS and not layout.is_compound
    ]
    if fitting:
        return fitting
    rows, n_found, _, _ = layouts[-1]
    raise rows[0].fault(
        f"found {n_found + 2 * n_individuals} columns, but the {n_individuals} individuals in the .tfam need"
        f" {N_SITE_COLUMNS + 2 * n_individuals}: {SITE_COLUMNS}, then two alleles for each. Use the .tfam"
        " that was written with this file."
    )


FORMAT = Format(
    "tped",
    read_tped,
    suffixes=(".tped",),
    recognises=looks_like_tped,
    companions=(".tfam",),
    numbers_sex_chromosomes=True,
)

"""A plain table of allele counts, with or without a header and columns that describe each row."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from admixk.columns import meaning, standard_names
from admixk.errors import AdmixkError
from admixk.genotypes import Genotypes, locus_table, numbered_individuals
from admixk.readers.labels import NO_CALL, NUMBER, Labels, calls_from_matrix, canonical
from admixk.readers.text import Row, Source, commonest

LOCUS_HEADING = re.compile(
    r"#?(snp|locus|loci|marker|variant|rs|chr|chrom|chromosome)s?[ _.#]?(id|name)?", re.IGNORECASE
)
SITE_HEADINGS = {
    "chr": "contig",
    "chrom": "contig",
    "chromosome": "contig",
    "pos": "position",
    "position": "position",
}


def require_ploidy(path: Path, ploidy: int | None, largest: int) -> int:
    if ploidy is None and largest == 1:
        raise AdmixkError(
            f"{path} has only the counts 0 and 1, which may be haploid or diploid. "
            "Say which with --ploidy 1 or --ploidy 2 (ploidy= in Python)."
        )
    return ploidy or 2


def read_counts(
    source: Source,
    *,
    ploidy: int | None = None,
    missing: str | None = None,
    loci_in_rows: bool | None = None,
) -> Genotypes:
    most = ploidy or 2
    absent = {*NO_CALL, "-", "-1", "-9", *(["9"] if most < 9 else []), canonical(missing or "")}
    values = {str(count): count for count in range(most + 1)} | dict.fromkeys(absent, -1)
    rows = source.rows()
    width = commonest([len(row.trimmed()) for row in rows])

    def count_share(cells: list[str]) -> float:
        filled = [canonical(cell) in values for cell in cells[:1000] if cell]
        return sum(filled) / len(filled) if filled else 1.0

    # Above the data may stand titles, and last a header.
    start = next(
        (i for i, row in enumerate(rows) if _is_data(row.trimmed(), width, values)), len(rows)
    )
    if start == len(rows):
        raise rows[-1].fault(
            f"found no rows of counts from 0 to {most}. For another format, give --format; for polyploids, --ploidy."
        )
    headings = rows[start - 1].trimmed() if start else []
    if 2 * len(headings) <= width or (len(headings) < width - 1 and rows[0].separator is None):
        headings = []
    for row in rows[: start - bool(headings)]:
        if len(row.trimmed()) >= width:
            raise row.fault(
                f"this is neither a header nor a row of counts from 0 to {most}. Correct or remove it."
            )
    # R leaves out the heading of the row names.
    headings = [""] * (len(headings) == width - 1) + headings
    width, body = max(width, len(headings)), rows[start:]
    sample = [row.cells() for row in body[:: max(1, len(body) // 50)]]

    def describes(index: int) -> bool:
        heading = headings[index] if index < len(headings) else None
        cells = ["".join(row[index : index + 1]) for row in sample]
        is_named = heading is not None and bool(
            meaning(heading) or heading.lower() in SITE_HEADINGS or (index == 0 and not heading)
        )
        is_numbering = index == 0 and len(set(cells)) == len(cells) > most + 2
        return is_named or is_numbering or count_share(cells) < 0.5

    first = next((index for index in range(width) if not describes(index)), width)
    last = next(
        (index + 1 for index in reversed(range(first, width)) if not describes(index)), first
    )
    if first == last:
        raise body[0].fault(
            f"found no columns of counts from 0 to {most}. For another format, give --format."
        )
    described: list[list[str | None]] = []

    def split() -> Iterator[tuple[Row, list[str]]]:
        for row in body:
            cells = row.cells()
            if len(cells) < width or any(cells[width:]):
                raise row.ragged(len(cells), width)
            described.append([cell or None for cell in cells[:first] + cells[last:width]])
            yield row, cells[first:last]

    dosages = Labels.encode(split(), last - first).translate(
        values,
        f"A count is 0 to {most}, or NA. For polyploids give --ploidy, and for another missing code --missing.",
    )
    ploidy = require_ploidy(source.path, ploidy, int(dosages.max()))
    padded = headings + [""] * (width - len(headings))
    side = padded[:first] + padded[last:]
    across = pl.Series([name or None for name in padded[first:last]], dtype=pl.String)
    if loci_in_rows is None:
        loci_in_rows = first > 0 and LOCUS_HEADING.fullmatch(side[0]) is not None
    if loci_in_rows:
        sites = {
            SITE_HEADINGS.get(heading.lower().lstrip("#"), "locus"): pl.Series(
                [row[i] for row in described], dtype=pl.String
            )
            for i, heading in reversed(list(enumerate(side)))
        }
        if "position" in sites:
            sites["position"] = sites["position"].cast(pl.Int64, strict=False)
        individuals, loci = across.to_frame("individual"), locus_table(len(body), **sites)
    else:
        names = standard_names(side)
        if first and "individual" not in names and meaning(side[0]) is None:
            names[0] = "individual"
        individuals = pl.DataFrame(described, schema=dict.fromkeys(names, pl.String), orient="row")
        loci, dosages = locus_table(last - first, locus=across), dosages.T
    has_ids = "individual" in individuals and individuals["individual"].is_not_null().any()
    if not has_ids:
        individuals = numbered_individuals(dosages.shape[1]).hstack(
            individuals.drop("individual", strict=False).get_columns()
        )
    layout = (
        f"a table of counts ({'loci' if loci_in_rows else 'individuals'} in rows, ploidy {ploidy})"
    )
    return Genotypes(
        calls_from_matrix(dosages, ploidy), individuals, loci, layout=layout, has_ids=has_ids
    )


def _is_data(cells: list[str], width: int, values: dict[str, int]) -> bool:
    """Whether a row has calls. Names or numbered columns make it a header, and words a title."""
    labels = [canonical(cell) for cell in cells[-1000:]]
    calls = [label for label in labels if label and label in values]
    numbers = [label for label in labels if NUMBER.fullmatch(label)]
    is_numbering = len(set(numbers)) == len(numbers) >= len(labels) - 1 > 2 and (
        len(numbers) > 2 * len(calls) or numbers == [str(n) for n in range(1, len(numbers) + 1)]
    )
    is_header = bool(cells) and (
        meaning(cells[0]) == "individual" or LOCUS_HEADING.fullmatch(cells[0]) is not None
    )
    is_title = len(cells) < width and 2 * len(calls) < len(labels)
    return bool(calls) and not (is_numbering or is_header or is_title)

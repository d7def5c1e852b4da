"""STRUCTURE's input format, which does not describe itself.

The layout comes from the options, then from a `mainparams` file beside the data, then from the
data. Where the data allow two readings, the error names the option that settles it.
"""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from admixk.columns import meaning, standard_names
from admixk.genotypes import Genotypes, locus_table, numbered_individuals
from admixk.readers.labels import Labels, canonical
from admixk.readers.structure import infer, mainparams
from admixk.readers.structure.infer import Layout
from admixk.readers.text import Row, Source, commonest


def looks_like_structure(source: Source) -> bool:
    """Whether a file of unknown type has several rows, or two columns, for each call."""
    if mainparams.find(source.path) is not None:
        return True
    try:
        table = Table(source)
    except ValueError:
        return False
    if len(table.body) > 3 and infer.run_lengths(table.ids).min() > 1 and len(set(table.ids)) > 3:
        return True
    counts_only = table.labels.used() <= {*infer.TEXT_MISSING, "0", "1", "2", "9", "-9", "-1"}
    return infer.columns_pair_up(table.labels.codes) or (
        source.suffix not in (".csv", ".tsv") and not counts_only and bool(table.names)
    )


class Table:
    """The rows of a STRUCTURE file, sorted into those above the data and the data."""

    def __init__(self, source: Source, phase_rows_after: int = 0) -> None:
        rows = source.rows(spaced=True)
        widths = [len(row.tokens()) for row in rows]
        self.width = commonest(widths[len(rows) // 4 :]) if not phase_rows_after else max(widths)
        start = next(
            (
                i
                for i, row in enumerate(rows)
                if widths[i] == self.width and _has_calls(row.tokens())
            ),
            None,
        )
        if start is None or self.width < 2:
            raise rows[-1].fault(
                "found no rows of alleles. A STRUCTURE row has an id, any other columns, then whole numbers."
            )
        self.above, self.body = rows[:start], rows[start:]
        if phase_rows_after:
            self.body = [row for i, row in enumerate(self.body, 1) if i % (phase_rows_after + 1)]
        self.names, self.distances, self.recessive = self._sort_headers()
        # The first few columns are kept as typed, since they may be ids and the like.
        self.front = [row.tokens()[: infer.MOST_LEADING] for row in self.body]
        self.ids = [front[0] for front in self.front]
        self.n_text = self._text_columns()
        self.labels = Labels.encode(
            ((row, row.tokens()[self.n_text :]) for row in self.body),
            self.width - self.n_text,
            self.n_text,
        )

    def _sort_headers(self) -> tuple[list[str], list[str], list[str]]:
        """The rows of locus names, map distances and recessive alleles. What is left is a title."""
        found: dict[str, list[str]] = {}
        for row in reversed(self.above):
            tokens = row.tokens()
            numbers = [
                canonical(token)
                for token in tokens
                if re.fullmatch(r"-?[\d.,]+(e[-+]?\d+)?", token)
            ]
            is_numeric = len(numbers) == len(tokens)
            if "names" in found or not infer.could_name_loci(len(tokens), self.width):
                if len(tokens) > 2 and _has_calls(tokens):
                    raise row.ragged(len(tokens), self.width)
            elif is_numeric and numbers[0] == "-1" and "distances" not in found:
                found["distances"] = numbers
            elif is_numeric and (len(set(numbers)) < len(numbers) or numbers[0][0] == "-"):
                found["recessive"] = numbers
            elif (
                not is_numeric
                and _has_calls(tokens)
                and len(set(tokens)) < len(tokens)
                and tokens[0] == self.body[0].tokens()[0]
            ):
                raise row.ragged(len(tokens), self.width)
            else:
                found["names"], self.names_row = tokens, row
        return found.get("names", []), found.get("distances", []), found.get("recessive", [])

    def _text_columns(self) -> int:
        """Columns that are surely not calls: all up to the last that is mostly text."""
        columns = zip(*self.front, strict=False)
        is_text = [
            2 * sum(not infer.is_call(cell) for cell in column) > len(column) for column in columns
        ]
        return max((index + 1 for index, text in enumerate(is_text[:-1]) if text), default=0)


def _has_calls(tokens: list[str]) -> bool:
    tail = tokens[len(tokens) // 2 :][-20:]
    return (
        meaning(tokens[0]) != "individual"
        and 2 * sum(map(infer.is_call, tail)) >= len(tail)
        and (infer.is_call(tokens[-1]) or len(tail) > 2)
    )


def read_structure(
    source: Source,
    *,
    ploidy: int | None = None,
    one_row: bool | None = None,
    leading_columns: int | None = None,
    missing: str | None = None,
) -> Genotypes:
    given = Layout(ploidy, one_row, leading_columns, missing)
    params = mainparams.find(source.path)
    table = Table(source, params.phase_rows_after if params else 0)
    notes, basis = [], "from the data"
    if params and params.fits(table.width):
        given, basis = given.over(params.layout), "from mainparams"
        notes += params.check_rows(table.body)
    elif params:
        notes.append(f"{params.path} does not describe this file's columns, and was not used.")
    if given.missing is None and re.search(
        r"stacks|\.strct_in$", f"{source.lines[0][1][:20]} {source.path.name}", re.IGNORECASE
    ):
        given = replace(given, missing="0" if "-9" not in table.labels.names else None)
    try:
        ploidy, one_row, leading = infer.shape(table, given)
    except infer.UnfitHeader as error:
        # Such a line may be a title that happens to have a likely number of words.
        if (
            len(set(table.names)) > 20
            or table.distances
            or table.recessive
            or not any(name.isalpha() for name in table.names)
        ):
            raise table.names_row.fault(str(error)) from error
        table.names = []
        ploidy, one_row, leading = infer.shape(table, given)

    rows_each = 1 if one_row else ploidy
    n = len(table.body) // rows_each
    labels = replace(table.labels, codes=table.labels.codes[:, leading - table.n_text :])
    copies = (
        labels.codes.reshape(n, -1, ploidy)
        if one_row
        else labels.codes.reshape(n, ploidy, -1).transpose(0, 2, 1)
    )
    code = (
        canonical(given.missing)
        if given.missing is not None
        else infer.missing_code(labels, copies)
    )
    absent = {*infer.TEXT_MISSING, code or ""}
    labels.refuse(
        {name for name in labels.used() - absent if not infer.is_call(name)},
        "An allele is a whole number or a base. If this means a missing call, give it as --missing.",
    )
    calls, alleles = labels.calls(copies, absent)
    if set(table.recessive) - absent:
        notes.append("The row of recessive alleles was not used: calls are read as codominant.")
    layout = (
        f"STRUCTURE ({'one row' if one_row else f'{ploidy} rows'} per individual, ploidy {ploidy}, "
        f"{leading} leading column{'s' * (leading != 1)}, missing code {code or 'none'}; {basis})"
    )
    headings = table.names[:leading] if len(table.names) == table.width else []
    if params and basis == "from mainparams" and len(params.headings) == leading:
        headings = params.headings
    individuals, has_ids = _individuals(table.body[::rows_each], leading, headings)
    loci = _loci(table, copies.shape[1], leading, alleles)
    return Genotypes(calls, individuals, loci, layout=layout, notes=tuple(notes), has_ids=has_ids)


def _individuals(rows: list[Row], leading: int, headings: list[str]) -> tuple[pl.DataFrame, bool]:
    names = standard_names(headings or ["individual", "population", *[""] * leading][:leading])
    if names and "individual" not in names and meaning(names[0]) is None:
        names[0] = "individual"
    table = pl.DataFrame([row.tokens()[:leading] for row in rows], schema=names, orient="row")
    if "individual" in names:
        return table, True
    return numbered_individuals(len(rows)).hstack(table.get_columns()), False


def _loci(table: Table, n_loci: int, leading: int, alleles: pl.Series) -> pl.DataFrame:
    names = table.names[leading:] if len(table.names) == table.width else table.names
    columns = {"alleles": alleles}
    if names:
        columns["locus"] = pl.Series(names[:: len(names) // n_loci])
    gaps = (
        pl.Series(table.distances, dtype=pl.String)
        .cast(pl.Float64, strict=False)
        .fill_null(-1)
        .to_numpy()
    )
    if len(gaps) == n_loci:
        # A negative distance starts a new linkage group. The unit is unknown, so only order is kept.
        columns["contig"] = pl.Series(np.cumsum(gaps < 0)).cast(pl.String)
    return locus_table(n_loci, **columns)

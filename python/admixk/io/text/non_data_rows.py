"""The rows of units and totals that people add above and below the data, in any format."""

import re

from admixk.errors import counted, listing
from admixk.io.text.rows import Row
from admixk.notes import Note

# The labels of rows that describe or sum up the columns, with cells that may look like calls.
SUMMARY_LABEL = re.compile(
    r"(totals?|sum|mean|average|count|maf|call ?rate|missing|dye|motif|repeat|multiplex|(size )?range"
    r"|chr|chrom|chromosome|pos|position|(n|no\.?|number|%) (of )?[a-z]{4,}|(total|mean) [a-z]+):?",
    re.I,
)
UNIT = re.compile(r"-|\[.*\]|\(\D*\)")
# A judgement: totals and the like are within so many rows of an end.
ROWS_AT_AN_END = 10
# A judgement, to bound the cost: how many of a row's cells show whether it has calls.
SAMPLED_CELLS = 300
# A judgement: this many characters are enough to find a row again.
MAX_QUOTED = 30


def part_outer_rows(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The data, and any units above or totals below. This is for formats that programs write."""
    start = int(len(rows) > 1 and is_row_of_units(rows[0]))
    labels = ["".join(row.first_cells(1)) for row in rows[-ROWS_AT_AN_END:]]
    n_totals = 0
    for label in reversed(labels[start + 1 :]):
        # An individual or a population may have such a name too, but then on several rows.
        if not SUMMARY_LABEL.fullmatch(label) or labels.count(label) > 1:
            break
        n_totals += 1
    stop = len(rows) - n_totals
    return rows[start:stop], rows[:start] + rows[stop:]


def notes_on_stray_rows(rows: list[Row]) -> tuple[Note, ...]:
    if not rows:
        return ()
    starts = [next(filter(None, row.trimmed()), "")[:MAX_QUOTED] for row in rows]
    places = [f"line {row.line} ({start})" for row, start in zip(rows, starts, strict=True)]
    how_many = counted(len(rows), "row was", "rows were")
    text = f"{how_many} left out as a heading, a remark or a total: {listing(places)}."
    return (Note("rows_not_calls", text),)


def is_row_of_units(row: Row) -> bool:
    """Whether the row has neither an id nor a call, but only placeholders and units such as "(bp)"."""
    return all(UNIT.fullmatch(cell) for cell in row.first_cells(SAMPLED_CELLS) if cell)

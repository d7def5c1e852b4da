"""What the readers of plain tables, `counts` and `alleles`, have in common.

`cells` tells what a cell or a heading can be, and `grid` where the data are and which way round. `columns`
parts the calls from the other columns, and `calls` takes the alleles out of their cells.
"""

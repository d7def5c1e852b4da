"""What the readers of plain tables, `counts` and `alleles`, have in common.

`cells` tells what a cell can be, `headings` what a heading says, and `grid` where the header is.
`orientation` settles whether the rows are individuals or loci, `columns` parts the calls from the other
columns, and `calls` takes the alleles out of their cells.
"""

"""What the readers of plain tables, `counts` and `alleles`, have in common.

`cells` tells what a cell can be, `headings` what a heading says, and `grid` where the header is. `block`
parts the calls from the other columns, which `descriptions` turns into the tables of individuals and loci.
`splitting` and `joined` take the alleles of a call out of one cell.
"""

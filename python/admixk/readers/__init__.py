"""Reading genotype files."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from admixk.genotypes import Genotypes
from admixk.readers.plink import read_bed


def read(path: str | PathLike[str]) -> Genotypes:
    """Read a genotype file. Nothing is filtered."""
    path = Path(path)
    return replace(read_bed(path), name=path.stem, source=str(path))

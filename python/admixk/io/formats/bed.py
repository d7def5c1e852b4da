"""PLINK's binary `.bed`, with its `.bim` and `.fam`. The Rust core maps it into memory."""

from pathlib import Path

import numpy as np

from admixk import _core
from admixk.errors import AdmixkError, file_errors
from admixk.io.dataset import Dataset
from admixk.io.formats import Format
from admixk.io.formats.plink import (
    byte_table,
    bytes_for,
    read_bim,
    read_fam,
    unpack_by_individual,
    without_negative_positions,
)
from admixk.io.text.rows import Source

# The start of a file that has a record for each individual, as early versions of PLINK wrote.
INDIVIDUAL_MAJOR = b"\x6c\x1b\x00"


def read_bed(source: Source) -> Dataset:
    # EIGENSOFT has its own names for the companions.
    individuals = read_fam(source.companion(".fam", ".pedind"))
    bim_path = source.companion(".bim", ".pedsnp")
    loci = read_bim(bim_path)
    if source.start.startswith(INDIVIDUAL_MAJOR):
        calls = _read_individual_major(source.path, len(individuals), len(loci))
    else:
        calls = _core.Calls.read_bed(source.path, len(individuals), len(loci))
    return without_negative_positions(Dataset(calls, individuals, loci, layout="PLINK bed"), bim_path)


def _read_individual_major(path: Path, n_individuals: int, n_loci: int) -> _core.Calls:
    with file_errors(path):
        records = np.fromfile(path, np.uint8, offset=len(INDIVIDUAL_MAJOR))
    if len(records) != n_individuals * bytes_for(n_loci) or n_individuals == 0:
        raise AdmixkError(
            f"{path} is marked as individual-major, but its size does not fit {n_individuals:,} individuals"
            f" and {n_loci:,} loci. It is damaged, or its .fam or .bim belongs to other data."
        )
    # The lowest bits come first, and the value 1 means missing.
    table = byte_table(shifts=(0, 2, 4, 6), dosages=(0, -1, 1, 2))
    return unpack_by_individual(records.reshape(n_individuals, -1), n_loci, table)


FORMAT = Format(
    "bed", read_bed, suffixes=(".bed",), companions=(".bim", ".fam"), numbers_sex_chromosomes=True
)

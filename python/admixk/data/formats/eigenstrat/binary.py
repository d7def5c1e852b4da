"""The packed form, whose header has hashes of the ids that it was packed with."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.data.formats.eigenstrat.companions import Companions, read_companions
from admixk.data.formats.packed import byte_table, bytes_for, unpack_by_individual
from admixk.data.text import Source
from admixk.errors import AdmixkError, file_errors

# The header and the records are each padded to at least this length, by the format's rule.
MIN_RECORD_BYTES = 48
# GENO has a record for each locus, and TGENO, its transpose, one for each individual.
PACKED_HEADER = re.compile(
    rb"(?P<transposed>T?)GENO +(?P<individuals>\d{1,18}) +(?P<loci>\d{1,18})[ \0]"
    rb"( *(?P<ind_hash>[0-9a-fA-F]{1,8}) +(?P<snp_hash>[0-9a-fA-F]{1,8})\b)?"
)
# The format's multipliers, for the bytes of an id and for the ids of a list. Hashes have 32 bits.
BYTE_MULTIPLIER = 23
ID_MULTIPLIER = 17
HASH_MASK = 2**32 - 1


def read_packed(source: Source, header: re.Match[bytes]) -> tuple[_core.Calls, Companions]:
    n_individuals = int(header["individuals"])
    n_loci = int(header["loci"])
    is_transposed = bool(header["transposed"])
    records = _map_records(source, n_individuals, n_loci, is_transposed)
    companions = read_companions(source)
    companions.check_lengths(source.path, n_individuals, n_loci)
    for path, ids, stated in (
        (companions.ind_path, companions.individuals["individual"], header["ind_hash"]),
        (companions.snp_path, companions.loci["locus"], header["snp_hash"]),
    ):
        # Programs that do not compute the hashes write 0.
        if stated and int(stated, 16) and not _has_hash(ids, int(stated, 16)):
            raise AdmixkError(
                f"{path} is not the file that {source.path.name} was packed with: its ids were sorted or"
                " changed since, so calls would go to the wrong ones. Use the original or, if ids were only"
                " renamed, pack the data again with convertf and `hashcheck: NO`."
            )
    if not is_transposed:
        return _core.Calls.read_eigenstrat(source.path, n_individuals, n_loci, records.shape[1]), companions
    # The highest bits come first, and the value 3 means missing.
    table = byte_table(shifts=(6, 4, 2, 0), dosages=(0, 1, 2, -1))
    return unpack_by_individual(records, n_loci, table), companions


def _map_records(source: Source, n_individuals: int, n_loci: int, is_transposed: bool) -> NDArray[np.uint8]:
    path = source.path
    if source.pipe or path.suffix.lower() == ".gz":
        raise AdmixkError(f"{path} has packed genotypes, which are read only from a plain file. Unpack it.")
    n_records, calls_per_record = (n_individuals, n_loci) if is_transposed else (n_loci, n_individuals)
    record_bytes = max(MIN_RECORD_BYTES, bytes_for(calls_per_record))
    header_bytes = MIN_RECORD_BYTES if is_transposed else record_bytes
    with file_errors(path):
        size = path.stat().st_size
        if size != header_bytes + n_records * record_bytes or n_individuals == 0 or n_loci == 0:
            raise AdmixkError(
                f"{path} has {size:,} bytes, which does not fit its header's {n_individuals:,} individuals "
                f"and {n_loci:,} loci. It is truncated or damaged: copy it again."
            )
        return np.memmap(path, np.uint8, "r", header_bytes, (n_records, record_bytes))


def _has_hash(ids: pl.Series, stated: int) -> bool:
    """Whether a byte above 127 counts as negative depends on the processor that packed the file."""
    return any(_hash(ids, byte_type) == stated for byte_type in (np.int8, np.uint8))


def _hash(ids: pl.Series, byte_type: type[np.integer]) -> int:
    """An id's hash takes in each byte as h = 23 h + byte, and a list's each id's as H = (17 H) xor h."""
    lengths = ids.str.len_bytes().to_numpy().astype(np.intp)
    starts = np.cumsum(lengths) - lengths
    values = np.frombuffer(ids.str.join("").item().encode(), byte_type)
    hashes = np.zeros(len(ids), np.uint32)
    rows = np.arange(len(ids))
    for offset in range(lengths.max()):
        rows = rows[lengths[rows] > offset]
        hashes[rows] = BYTE_MULTIPLIER * hashes[rows] + values[starts[rows] + offset].astype(np.uint32)
    total = 0
    for of_id in hashes.tolist():
        total = (ID_MULTIPLIER * total & HASH_MASK) ^ of_id
    return total

"""VCF Zarr, as bio2zarr writes it. It gives the same data as the VCF that it was made from."""

import math
import zipfile
import zlib
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, counted, need_extra
from admixk.io.dataset import Dataset
from admixk.io.formats import Format
from admixk.io.formats.vcf import Limit, read_vcf
from admixk.io.text.rows import Source
from admixk.notes import Note

ZIP_MAGIC = b"PK\x03\x04"
# What marks a group in Zarr's formats 2 and 3.
GROUP_FILES = (".zgroup", "zarr.json")
GENOTYPE = "call_genotype"
# The FORMAT fields that bear on a call, or give likelihoods.
FIELDS = ("DP", "GQ", "AD", "PL", "GL", "DS", "HDS", "GP", "LA", "LAA", "LAD", "LPL", "LGL")
# Zarr leaves out a chunk of zeros or of empty text. In these arrays there are none, so such a chunk was lost.
NEVER_EMPTY = ("sample_id", "contig_id", "filter_id", "variant_allele")
# NumPy's codes for the types that hold text.
TEXT = "OSTU"
REMEDY = "Copy the store again, or write it again with vcf2zarr."

# Values of an array that are read at once. Fewer make each request's cost count, and more take memory.
# The most holds the two alleles of a row of bio2zarr's default chunks at 16,000 samples.
MIN_VALUES = 2**22
MAX_VALUES = 2**25
# Among this many samples, at this many records with an ALT, some call is not 0/0. With fewer, a whole store
# of rare alleles could be refused as damaged. With more, a lost chunk would only get a note.
SURE_SAMPLES = 20
SURE_RECORDS = 100

Fields = dict[str, NDArray[Any]]


def is_store(folder: Path) -> bool:
    return folder.suffix.lower() == ".vcz" or any((folder / name).is_file() for name in GROUP_FILES)


def looks_like_zarr(source: Source) -> bool:
    return not source.pipe and source.start.startswith(ZIP_MAGIC) and _root_in_zip(source.path) is not None


def read_zarr(
    source: Source,
    *,
    likelihoods: bool | None = None,
    limits: tuple[Limit, ...] = (),
    threads: int | None = None,
) -> Dataset:
    g = read_vcf(source, likelihoods=likelihoods, limits=limits, threads=threads, scan=_scan)
    with _opened(source.path) as store:
        for name in (GENOTYPE, "call_DP", "variant_position"):
            if count := store.count_absent(name):
                text = (
                    f"{name} has no file for {counted(count, 'chunk')}, read as zeros. Zarr stores zeros so,"
                    " but a copy that was cut short looks the same."
                )
                g = g.noting(Note("chunks_absent", text))
    return g


def _scan(
    path: Path,
    pipe: None,
    limits: Sequence[Limit],
    left: tuple[list[bool] | None, list[bool] | None],
    likelihoods: bool | str | None,
    threads: int | None,
) -> "_core.Variants":
    """What `_core.read_variants` would find in the VCF, from the same arguments."""
    with _opened(path) as store:
        samples = _text(store.vector("sample_id", TEXT)).to_list()
        blocks = Blocks(store, _read_sites(store), len(samples))
        found = _core.read_blocks(path, (samples, blocks.fetch), limits, left, likelihoods, threads)
    zipped = "" if path.is_dir() else ", zipped"
    found["layout"] += f" (Zarr format {store.group.metadata.zarr_format}{zipped})"
    found["digest"] = blocks.digest
    return found


def _damaged(path: Path, fault: str) -> AdmixkError:
    return AdmixkError(f"{path}: {fault}. {REMEDY}")


@contextmanager
def _reading(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Each of Zarr's codecs and parsers has errors of its own.
        raise _damaged(path, f"{what} cannot be read ({error})") from error


def _root_in_zip(path: Path) -> str | None:
    """The folder within a zip that holds a store, if any does."""
    if not zipfile.is_zipfile(path):
        return None
    with _reading(path, "its list of files"), zipfile.ZipFile(path) as archive:
        files = [PurePosixPath(name) for name in archive.namelist()]
    groups = [file.parts[:-1] for file in files if file.name in GROUP_FILES]
    groups.sort(key=len)
    return "/".join(groups[0]) if groups else None


class Store:
    """A group of arrays, which are checked before they are read."""

    def __init__(self, path: Path, group: Any) -> None:
        self.path = path
        self.group = group

    def find(self, name: str) -> Any:
        """An array, or None."""
        with _reading(self.path, name):
            return self.group.get(name)

    def array(self, name: str, kinds: str, n_axes: tuple[int, ...], *first_sizes: int) -> Any:
        """An array that must be there, of one of NumPy's `kinds`, and with these sizes on its first axes."""
        if (array := self.find(name)) is None:
            raise AdmixkError(f"{self.path} has no array {name}, so it is not VCF Zarr. {REMEDY}")
        # That codec would run whatever code the store holds.
        if "pickle" in repr(array.metadata).lower():
            raise _damaged(self.path, f"{name} is pickled, which is not safe to read")
        shape = array.shape
        if len(shape) not in n_axes or shape[: len(first_sizes)] != first_sizes or 0 in shape:
            raise _damaged(self.path, f"{name} has the shape {shape}, which does not fit")
        if array.dtype.kind not in kinds:
            raise _damaged(self.path, f"{name} cannot be of the type {array.dtype}")
        if name in NEVER_EMPTY and self.count_absent(name):
            raise _damaged(self.path, f"{name} lacks some of its chunks")
        return array

    def read(self, array: Any, rows: slice = slice(None)) -> NDArray[Any]:
        with _reading(self.path, array.basename):
            values = np.asarray(array[rows])
            return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values

    def vector(self, name: str, kinds: str, *size: int) -> NDArray[Any]:
        return self.read(self.array(name, kinds, (1,), *size))

    def count_absent(self, name: str) -> int:
        """How many of an array's chunks have no file, and so are read as zeros."""
        array = self.find(name)
        with _reading(self.path, name):
            return 0 if array is None else int(array.nchunks - array.nchunks_initialized)


@contextmanager
def _opened(path: Path) -> Iterator[Store]:
    with need_extra(f"{path}: reading VCF Zarr", "zarr"):
        import zarr
        from zarr.storage import LocalStore, ZipStore

    class Zipped(ZipStore):
        def list_prefix(self, prefix: str) -> AsyncIterator[str]:
            """Zarr's own would list the files of call_genotype_mask among those of call_genotype."""
            return super().list_prefix(prefix and prefix.rstrip("/") + "/")

    root = "" if path.is_dir() else _root_in_zip(path)
    if root is None:
        raise AdmixkError(f"{path} is neither a Zarr folder nor a whole zip of one. {REMEDY}")
    files = LocalStore(path, read_only=True) if path.is_dir() else Zipped(path, mode="r")
    with _reading(path, "the store"):
        group = zarr.open_group(files, path=root, mode="r", use_consolidated=False)
    with closing(files):
        yield Store(path, group)


def _batches(array: Any) -> Iterator[slice]:
    """Runs of records that fit in memory. Where they can, they end with the array's chunks."""
    n_records = array.shape[0]
    per_record = math.prod(array.shape[1:])
    chunk = array.chunks[0]
    step = chunk * max(1, MIN_VALUES // (chunk * per_record))
    n_parts = math.ceil(step * per_record / max(MAX_VALUES, math.prod(array.chunks)))
    part = math.ceil(step / n_parts)
    for start in range(0, n_records, step):
        stop = min(start + step, n_records)
        yield from (slice(first, min(first + part, stop)) for first in range(start, stop, part))


def _read_sites(store: Store) -> pl.DataFrame:
    """The columns of `_core.Sites`, with a row for each record."""
    array = store.array("variant_allele", TEXT, (2,))
    alleles = pl.concat(_listed_alleles(store.read(array, rows)) for rows in _batches(array))
    n_records = len(alleles)
    contigs = _text(store.vector("contig_id", TEXT))
    numbers = store.vector("variant_contig", "iu", n_records).astype(np.int64)
    if numbers.min() < 0 or numbers.max() >= len(contigs):
        raise _damaged(store.path, "variant_contig has a number that contig_id lacks")
    positions = store.vector("variant_position", "iu", n_records).astype(np.int64)
    sites = alleles.with_columns(
        contig=contigs.gather(numbers), position=positions, id=pl.lit(""), filter=pl.lit("")
    )
    if store.find("variant_id") is not None:
        sites = sites.with_columns(id=_text(store.vector("variant_id", TEXT, n_records)))
    if store.find("variant_filter") is not None:
        names = _text(store.vector("filter_id", TEXT))
        flags = store.read(store.array("variant_filter", "b", (2,), n_records, len(names)))
        named = [pl.when(pl.Series(has)).then(pl.lit(name)) for name, has in zip(names, flags.T, strict=True)]
        sites = sites.with_columns(filter=pl.concat_str(named, separator=";", ignore_nulls=True))
    return sites


def _text(values: NDArray[Any]) -> pl.Series:
    text = pl.Series(values.tolist(), dtype=pl.String, strict=False).fill_null("")
    # No field of a VCF can hold these.
    return text.str.replace_all(r"[\t\r\n]", " ")


def _listed_alleles(padded: NDArray[Any]) -> pl.DataFrame:
    """Each record's `alleles`, with tabs between them. Empty text pads those of the array."""
    reference, *others = map(_text, padded.T)
    alts = [pl.when(~allele.is_in(["", "."])).then(allele) for allele in others]
    return pl.select(alleles=pl.concat_str(reference, *alts, separator="\t", ignore_nulls=True))


class Blocks:
    """What `_core.read_blocks` fetches its records from.

    Attributes:
        arrays: Those of the FORMAT fields that the store has, by their keys.
        digest: A hash of the GT fetched so far, to show whether a second reading saw the same.
    """

    def __init__(self, store: Store, sites: pl.DataFrame, n_samples: int) -> None:
        self.digest = 0
        self._store = store
        self._sites = sites
        self.arrays = {}
        for key, name in (("GT", GENOTYPE), *((key, f"call_{key}") for key in FIELDS)):
            if store.find(name) is not None:
                kinds, n_axes = ("i", (3,)) if key == "GT" else ("iuf", (2, 3))
                self.arrays[key] = store.array(name, kinds, n_axes, len(sites), n_samples)
        if not {"GT", "PL", "GL", "AD", "LPL", "LGL", "LAD"} & set(self.arrays):
            raise AdmixkError(f"{store.path} has no array {GENOTYPE}, so it holds no calls. {REMEDY}")
        self._lacks_chunks = store.count_absent(GENOTYPE) > 0
        self._batches = _batches(max(self.arrays.values(), key=lambda array: math.prod(array.shape)))

    def fetch(self, reads_likelihoods: bool) -> tuple[dict[str, Any], list[tuple[str, NDArray[Any]]]] | None:
        rows = next(self._batches, None)
        if rows is None:
            return None
        fields = self._read(rows, "GT", "DP", "GQ")
        if "GT" in fields:
            self.digest = zlib.crc32(fields["GT"].data, self.digest)
        if self._lacks_chunks:
            self._refuse_lost_chunks(rows, fields["GT"])
        # The other fields are large, and seldom bear on a call.
        may_lack_reads = reads_likelihoods or _lack(fields, "DP", least=1)
        if may_lack_reads:
            fields |= self._read(rows, "AD", "LA", "LAA", "LAD")
        if may_lack_reads or "GP" in self.arrays or ("GQ" in fields and _lack(fields, "GQ", least=1)):
            fields |= self._read(rows, "PL", "GL", "LPL", "LGL")
        if set(fields) != {"GT"}:
            fields |= self._read(rows, "DS", "HDS", "GP")
        sites = self._sites[rows]
        lines = {column.name: column.str.join("\n").item() for column in sites.drop("position")}
        return lines | {"position": sites["position"].to_numpy()}, list(fields.items())

    def _read(self, rows: slice, *keys: str) -> Fields:
        """Those of these fields that exist, as records x samples x values, in the core's types."""
        fields = {}
        for key in filter(self.arrays.__contains__, keys):
            values = self._store.read(self.arrays[key], rows)
            kind = np.float32 if values.dtype.kind == "f" else np.int32
            is_small = values.dtype in (np.int8, np.int16)
            fields[key] = np.ascontiguousarray(np.atleast_3d(values), values.dtype if is_small else kind)
        return fields

    def _refuse_lost_chunks(self, rows: slice, copies: NDArray[Any]) -> None:
        """A chunk without a file is all 0/0, unless it is large or has missing calls. Then it was lost."""
        store, array = self._store, self.arrays["GT"]
        height, width, _ = array.chunks
        has_alt = self._sites["alleles"][rows].str.contains("\t").to_numpy()
        is_missing = np.zeros(copies.shape, bool)
        if store.find(f"{GENOTYPE}_mask") is not None:
            is_missing = store.read(store.array(f"{GENOTYPE}_mask", "b", (3,), *array.shape), rows)
        for top in range(0, len(copies), height):
            for left in range(0, array.shape[1], width):
                chunk = np.s_[top : top + height, left : left + width]
                is_large = has_alt[chunk[0]].sum() >= SURE_RECORDS and copies[chunk].shape[1] >= SURE_SAMPLES
                if not copies[chunk].any() and (is_large or is_missing[chunk].any()):
                    place = f"record {rows.start + top + 1:,} and sample {left + 1:,}"
                    raise _damaged(store.path, f"{GENOTYPE} lacks its chunk from {place}")


def _lack(fields: Fields, key: str, least: int) -> bool:
    """Whether any call lacks this field, or has less of it than this."""
    if key not in fields or "GT" not in fields:
        return True
    is_lacking = ~(fields[key][..., 0] >= least)
    return bool(is_lacking.any() and (fields["GT"][is_lacking] >= 0).any())


FORMAT = Format("zarr", read_zarr, suffixes=(".vcz",), recognises=looks_like_zarr)

"""VCF Zarr, as bio2zarr writes it. It gives the same data as the VCF that it was made from."""

import math
import zipfile
import zlib
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, counted, need_extra
from admixk.io.dataset import Dataset
from admixk.io.depth import Limit
from admixk.io.formats import Format, vcf
from admixk.io.formats.vcf import SITE_COLUMNS
from admixk.io.text.rows import Source
from admixk.notes import Note

# What marks a group in Zarr's formats 2 and 3.
GROUP_FILES = (".zgroup", "zarr.json")
# Zarr leaves out a chunk of zeros or of empty text. In these arrays there are none, so such a chunk was lost.
NEVER_EMPTY = ("sample_id", "contig_id", "filter_id", "variant_allele")
REMEDY = "Copy the store again, or write it again with vcf2zarr."


def is_store(folder: Path) -> bool:
    return folder.suffix.lower() == ".vcz" or any((folder / name).is_file() for name in GROUP_FILES)


def root_in_zip(path: Path) -> str | None:
    """The folder within a zip that holds a store, if any does."""
    if not zipfile.is_zipfile(path):
        return None
    with _reading(path, "its list of files"), zipfile.ZipFile(path) as archive:
        files = [PurePosixPath(name) for name in archive.namelist()]
    groups = [file.parts[:-1] for file in files if file.name in GROUP_FILES]
    groups.sort(key=len)
    return "/".join(groups[0]) if groups else None


@contextmanager
def _reading(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (AdmixkError, MemoryError):
        raise
    # Each of Zarr's codecs and parsers has errors of its own.
    except Exception as error:
        raise AdmixkError(f"{path}: {what} cannot be read ({error}). {REMEDY}") from error


class Store:
    """The arrays of a store. Each is checked when it is first used."""

    def __init__(self, path: Path, group: Any) -> None:
        self.path = path
        self.zarr_format: int = group.metadata.zarr_format
        self._group = group
        self._arrays: dict[str, Any] = {}

    def has(self, name: str) -> bool:
        if name not in self._arrays:
            with _reading(self.path, name):
                self._arrays[name] = self._checked(name, self._group.get(name))
        return self._arrays[name] is not None

    def array(self, name: str, *first_sizes: int, n_axes: tuple[int, ...]) -> Any:
        """An array that must be there, with one of these numbers of axes, and these sizes on the first."""
        if not self.has(name):
            raise AdmixkError(f"{self.path} has no array {name}, so it is not VCF Zarr. {REMEDY}")
        array = self._arrays[name]
        if array.ndim not in n_axes or array.shape[: len(first_sizes)] != first_sizes or 0 in array.shape:
            raise AdmixkError(
                f"{self.path}: {name} has the shape {array.shape}, which does not fit. {REMEDY}"
            )
        return array

    def read(self, name: str, rows: slice, kinds: str) -> NDArray[Any]:
        """Some rows of an array that `array` has passed, whose type must be of one of NumPy's `kinds`."""
        with _reading(self.path, name):
            values = np.asarray(self._arrays[name][rows])
        if values.dtype.kind not in kinds:
            raise AdmixkError(f"{self.path}: {name} cannot be of the type {values.dtype}. {REMEDY}")
        return values

    def count_absent(self, name: str) -> int:
        """How many of an array's chunks have no file, and so are read as zeros."""
        if not self.has(name):
            return 0
        with _reading(self.path, name):
            return int(self._arrays[name].nchunks - self._arrays[name].nchunks_initialized)

    def _checked(self, name: str, array: Any) -> Any:
        if array is None:
            return None
        # That codec would run whatever code the store holds.
        if "pickle" in repr(array.metadata).lower():
            raise AdmixkError(f"{self.path}: {name} is pickled, which is not safe to read. {REMEDY}")
        if name in NEVER_EMPTY and array.nchunks_initialized < array.nchunks:
            raise AdmixkError(f"{self.path}: {name} lacks some of its chunks. {REMEDY}")
        return array


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    with need_extra(f"{path}: reading VCF Zarr", "zarr"):
        import zarr
        from zarr.storage import LocalStore, ZipStore

    class Zipped(ZipStore):
        def list_prefix(self, prefix: str) -> AsyncIterator[str]:
            """Zarr's own would list the files of call_genotype_mask among those of call_genotype."""
            return super().list_prefix(prefix and prefix.rstrip("/") + "/")

    root = "" if path.is_dir() else root_in_zip(path)
    if root is None:
        raise AdmixkError(f"{path} is neither a Zarr folder nor a whole zip of one. {REMEDY}")
    files = LocalStore(path, read_only=True) if path.is_dir() else Zipped(path, mode="r")
    with _reading(path, "the store"):
        group = zarr.open_group(files, path=root, mode="r", use_consolidated=False)
    with closing(files):
        yield Store(path, group)


GENOTYPE = "call_genotype"
MASK = "call_genotype_mask"
ARRAYS = {"GT": GENOTYPE} | {key: f"call_{key}" for key in ("DP", "GQ", "AD", "PL", "GL", "DS", "HDS", "GP")}
# bio2zarr's --local-alleles replaces these with fields for the alleles of each call. Their sums will do.
LOCAL_ARRAYS = {"AD": "call_LAD", "PL": "call_LPL"}
# At most this many values of an array are held at once, or else one chunk's. A judgement: enough for the two
# alleles of a row of bio2zarr's default chunks at 16,000 samples. Larger rows are read in parts.
MAX_VALUES = 2**25
# Small chunks are read together up to this many values. A judgement: it hides the cost of each request.
MIN_VALUES = 2**22
# A judgement: among this many samples, at this many records with an ALT, some call is not 0/0.
SURE_SAMPLES = 20
SURE_RECORDS = 100

Values = NDArray[np.int8 | np.int16 | np.int32 | np.float32]


class Blocks:
    """What `_core.read_blocks` fetches its records from.

    Attributes:
        digest: A hash of the GT fetched so far, to show whether a second reading saw the same.
    """

    def __init__(self, store: Store, sites: pl.DataFrame, n_samples: int) -> None:
        self.digest = 0
        self._store = store
        self._sites = sites
        self._names = {key: name for key, name in (*LOCAL_ARRAYS.items(), *ARRAYS.items()) if store.has(name)}
        self.has_local_alleles = any(name in LOCAL_ARRAYS.values() for name in self._names.values())
        if not {"GT", "PL", "GL", "AD"} & set(self._names):
            raise AdmixkError(f"{store.path} has no array {GENOTYPE}, so it holds no calls. {REMEDY}")
        self._arrays = {
            key: store.array(name, len(sites), n_samples, n_axes=(3,) if key == "GT" else (2, 3))
            for key, name in self._names.items()
        }
        self._lacks_chunks = store.count_absent(GENOTYPE) > 0
        self._batches = _batches(max(self._arrays.values(), key=lambda array: math.prod(array.shape)))

    def fetch(self, reads_likelihoods: bool) -> tuple[list[str], list[tuple[str, Values]]] | None:
        rows = next(self._batches, None)
        if rows is None:
            return None
        fields = self._read(rows, "GT", "DP", "GQ")
        if "GT" in fields:
            self.digest = zlib.crc32(fields["GT"].data, self.digest)
        if self._lacks_chunks:
            self._refuse_lost_chunks(rows, fields["GT"])
        # The other fields are large, and seldom bear on a call.
        if reads_likelihoods or _lack(fields, "DP", least=0):
            fields |= self._read(rows, "AD")
        if reads_likelihoods or "GP" in self._names:
            fields |= self._read(rows, "PL", "GL")
        elif "PL" in self._names and _lack(fields, "GQ", least=1):
            fields |= self._read(rows, "PL")
        if set(fields) != {"GT"}:
            fields |= self._read(rows, "DS", "HDS", "GP")
        return self._sites["line"][rows].to_list(), list(fields.items())

    def _read(self, rows: slice, *keys: str) -> dict[str, Values]:
        """Those of these fields that exist, as records x samples x values, in the core's types."""
        fields = {}
        for key in filter(self._names.__contains__, keys):
            values = self._store.read(self._names[key], rows, "i" if key == "GT" else "iuf")
            kind = np.float32 if values.dtype.kind == "f" else np.int32
            is_small = values.dtype in (np.int8, np.int16)
            fields[key] = np.ascontiguousarray(np.atleast_3d(values), values.dtype if is_small else kind)
        return fields

    def _refuse_lost_chunks(self, rows: slice, copies: Values) -> None:
        """A chunk without a file is all 0/0, unless it is large or has missing calls. Then it was lost."""
        store, array = self._store, self._arrays["GT"]
        height, width, _ = array.chunks
        has_alt = self._sites["has_alt"][rows].to_numpy()
        is_missing = np.zeros(copies.shape, bool)
        if store.has(MASK):
            store.array(MASK, *array.shape, n_axes=(3,))
            is_missing = store.read(MASK, rows, "b")
        for top in range(0, len(copies), height):
            for left in range(0, array.shape[1], width):
                chunk = np.s_[top : top + height, left : left + width]
                is_large = has_alt[chunk[0]].sum() >= SURE_RECORDS and copies[chunk].shape[1] >= SURE_SAMPLES
                if not copies[chunk].any() and (is_large or is_missing[chunk].any()):
                    raise AdmixkError(
                        f"{store.path}: {GENOTYPE} lacks its chunk from record {rows.start + top + 1:,} and"
                        f" sample {left + 1:,}. {REMEDY}"
                    )


def _lack(fields: dict[str, Values], key: str, least: int) -> bool:
    """Whether any call lacks this field, or has less of it than this."""
    if key not in fields or "GT" not in fields:
        return True
    is_lacking = ~(fields[key][..., 0] >= least)
    return bool(is_lacking.any() and (fields["GT"][is_lacking] >= 0).any())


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


# NumPy's codes for the types that hold text, and for whole numbers.
TEXT = "OSTU"
INTEGERS = "iu"
# Records are described this many at a time, as each is padded to the most alleles that any has. A judgement.
BATCH_RECORDS = 100_000


def read_names(store: Store, name: str, *size: int) -> pl.Series:
    store.array(name, *size, n_axes=(1,))
    return _text(store.read(name, slice(None), TEXT))


def read_sites(store: Store) -> pl.DataFrame:
    """For each record, whether it `has_alt`, and a `line` with tabs between its `vcf.SITE_COLUMNS`."""
    n_records, _ = store.array("variant_allele", n_axes=(2,)).shape
    contigs = read_names(store, "contig_id")
    numbers = _read_integers(store, "variant_contig", n_records)
    if numbers.min() < 0 or numbers.max() >= len(contigs):
        raise AdmixkError(f"{store.path}: variant_contig has a number that contig_id lacks. {REMEDY}")
    batches = [slice(first, first + BATCH_RECORDS) for first in range(0, n_records, BATCH_RECORDS)]
    alleles = pl.concat([_read_alleles(store, rows) for rows in batches])
    ids = read_names(store, "variant_id", n_records) if store.has("variant_id") else pl.lit(".")
    sites = alleles.with_columns(
        CHROM=contigs.gather(numbers),
        POS=pl.Series(_read_integers(store, "variant_position", n_records)),
        ID=ids.replace("", "."),
        FILTER=_read_filters(store, n_records),
    )
    return sites.select("has_alt", line=pl.concat_str(SITE_COLUMNS, separator="\t"))


def _text(values: NDArray[Any]) -> pl.Series:
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    text = pl.Series(values.tolist(), dtype=pl.String, strict=False).fill_null("")
    # No field of a VCF can hold these.
    return text.str.replace_all(r"[\t\r\n]", " ")


def _read_integers(store: Store, name: str, n_records: int) -> NDArray[np.int64]:
    store.array(name, n_records, n_axes=(1,))
    return store.read(name, slice(None), INTEGERS).astype(np.int64)


def _read_alleles(store: Store, rows: slice) -> pl.DataFrame:
    """Empty text pads a record's alleles."""
    columns = [_text(column) for column in store.read("variant_allele", rows, TEXT).T]
    table = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    reference, *others = (pl.col(name) for name in table.columns)
    alts = [pl.when(~allele.is_in(["", "."])).then(allele) for allele in others]
    listed = pl.concat_str(reference, *alts, separator=",", ignore_nulls=True)
    return table.select(alleles=listed, has_alt=listed.str.contains(",", literal=True))


def _read_filters(store: Store, n_records: int) -> pl.Expr:
    if not store.has("variant_filter"):
        return pl.lit(".")
    names = read_names(store, "filter_id")
    store.array("variant_filter", n_records, len(names), n_axes=(2,))
    flags = store.read("variant_filter", slice(None), "b")
    named = [
        pl.when(pl.Series(column)).then(pl.lit(name)) for name, column in zip(names, flags.T, strict=True)
    ]
    return pl.concat_str(named, separator=";", ignore_nulls=True).replace("", ".")


ZIP_MAGIC = b"PK\x03\x04"


def looks_like_zarr(source: Source) -> bool:
    return not source.pipe and source.start.startswith(ZIP_MAGIC) and root_in_zip(source.path) is not None


def read_zarr(
    source: Source,
    *,
    likelihoods: bool | None = None,
    limits: tuple[Limit, ...] = (),
    threads: int | None = None,
) -> Dataset:
    found = _scan(source.path, None, limits, (None, None), likelihoods, threads)
    g = vcf.as_dataset(found, source, limits, threads)
    with open_store(source.path) as store:
        absent = {name: store.count_absent(name) for name in (GENOTYPE, "call_DP", "variant_position")}
    g = replace(g, origin=g.origin and replace(g.origin, scan=_scan))
    return g.noting(*(_note_absent_chunks(name, count) for name, count in absent.items() if count))


def _scan(
    path: Path,
    pipe: None,
    limits: Sequence[tuple[str, float]],
    counted: tuple[list[bool] | None, list[bool] | None],
    likelihoods: bool | None,
    threads: int | None,
) -> "_core.Variants":
    """What `_core.read_variants` would find in the VCF, from the same arguments."""
    with open_store(path) as store:
        samples = read_names(store, "sample_id").to_list()
        blocks = Blocks(store, read_sites(store), len(samples))
        if blocks.has_local_alleles:
            if likelihoods:
                raise AdmixkError(
                    f"{path} has local alleles, which keep too few of a call's likelihoods. Write it again"
                    " without --local-alleles, or read the VCF."
                )
            likelihoods = False
        found = _core.read_blocks(path, (samples, blocks.fetch), limits, counted, likelihoods, threads)
    found["layout"] += f" (Zarr format {store.zarr_format}{'' if path.is_dir() else ', zipped'})"
    found["digest"] = blocks.digest
    return found


def _note_absent_chunks(array: str, n_chunks: int) -> Note:
    return Note(
        "chunks_absent",
        f"{array} has no file for {counted(n_chunks, 'chunk')}, read as zeros. Zarr stores zeros so, but a"
        " copy that was cut short looks the same.",
    )


FORMAT = Format("zarr", read_zarr, suffixes=(".vcz",), recognises=looks_like_zarr)

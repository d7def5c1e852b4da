"""admixk's own file, which holds any genotypes whole: their calls or likelihoods, tables and notes.

It is a zip file. Its members are the core's packed calls, two Parquet tables, and a JSON record.
"""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from admixk import _core
from admixk.errors import AdmixkError, file_errors
from admixk.files import write_parquet
from admixk.io.dataset import Dataset
from admixk.io.formats import Format
from admixk.io.text.rows import Source
from admixk.notes import RECORDED, Note

SUFFIX = ".admixk"
VERSION = 2
RECORD = "record.json"
CALLS = "calls.bin"


def write_archive(g: Dataset, path: Path) -> None:
    """`path` is in a scratch folder, where the calls are first written beside it."""
    record = {
        "format_version": VERSION,
        "notes": g.notes,
        "filters": g.filters,
        "keeps_failed": g.keeps_failed,
        "has_ids": g.has_ids,
        "has_dropout": g.has_dropout,
        "stated_haploids": g.stated_haploids,
        "found_haploids": g.found_haploids,
    }
    packed = path.with_name(f"{path.name}.{CALLS}")
    g.calls.write_packed(packed)
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        archive.writestr(RECORD, json.dumps(record, indent=2))
        for name, table in (("individuals", g.individuals), ("loci", g.loci)):
            with archive.open(f"{name}.parquet", "w", force_zip64=True) as stream:
                write_parquet(table, stream)  # type: ignore[arg-type]
        archive.write(packed, CALLS)
    packed.unlink()


def read_archive(source: Source) -> Dataset:
    with file_errors(source.path), source.path.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                record = json.loads(archive.read(RECORD))
                if record["format_version"] <= VERSION:
                    return _dataset(archive, record)
        except MemoryError:
            raise
        except Exception as error:  # Zip, JSON, Parquet and the core each have their own for damage.
            raise AdmixkError(
                f"{source.path} is damaged, or was not written by admixk ({error}). Copy or write it again."
            ) from error
    raise AdmixkError(f"{source.path} was written by a later admixk. Upgrade admixk to open it.")


def _dataset(archive: zipfile.ZipFile, record: dict[str, Any]) -> Dataset:
    calls = _core.Calls(archive.read(CALLS))
    individuals = pl.read_parquet(archive.read("individuals.parquet"))
    loci = pl.read_parquet(archive.read("loci.parquet"))
    has_same_alleles = np.array_equal(loci["alleles"].list.len(), calls.n_alleles())
    if len(individuals["individual"]) != calls.n_individuals or not has_same_alleles:
        raise ValueError("its tables do not fit its calls")
    return Dataset(
        calls,
        individuals,
        loci,
        layout="admixk's own file",
        remarks=tuple(Note(RECORDED, text) for text in record["notes"]),
        filters=tuple(record["filters"]),
        keeps_failed=record["keeps_failed"],
        has_ids=record.get("has_ids", True),
        has_dropout=record.get("has_dropout", False),
        stated_haploids=tuple(record["stated_haploids"]),
        found_haploids=tuple(record["found_haploids"]),
    )


FORMAT = Format("admixk", read_archive, suffixes=(SUFFIX,))

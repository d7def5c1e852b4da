"""`admixk merge`."""

from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any
from zipfile import BadZipFile, ZipFile

import admixk
from admixk.cli import display
from admixk.cli.flags import FILTERS, OUT, READING, THREADS, flags, load, take_out, takes
from admixk.data.merge import merge_with_reasons
from admixk.errors import AdmixkError, NoIdsInCommon, counted
from admixk.files import refuse_existing, staged, write_table
from admixk.io.formats import vcf
from admixk.io.formats.archive import SUFFIX, write_archive
from admixk.io.sheets.join import note_ids_only_in_genotypes
from admixk.notes import warn

STEM = "merged"
# These filters judge one file's records and calls. The others judge the merged data.
FILE_FILTERS = (*vcf.FIELDS, "keep_failed")
PLINK_SUFFIXES = (".bed", ".bim", ".fam")
# The member of the archive that has the size and date of each of those.
STAMPS = "plink_files.txt"


@takes(
    flags(admixk.merge, "ambiguous"), THREADS, [flag for flag in READING if flag.name != "samples"], FILTERS
)
def merge(
    files: list[Path],
    /,
    *,
    out: Annotated[Path, OUT],
    samples: list[Path] | None = None,
    names: str | None = None,
    plink: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Join the individuals of several files, of any formats, at the loci that they share.

    Args:
        files: Two or more files of genotypes. The loci keep the order and strand of the first.
        out: A folder for merged.admixk, which every command reads with its sheet, and for two tables.
        samples: A sample sheet for all the files. Or repeat the option, with a sheet for each in turn.
        names: What to call each file in the column source, with commas between. By default, its name.
        plink: Write PLINK's files too, which hold only diploid SNPs.
        overwrite: Replace earlier files in that folder.
    """
    if len(files) < 2:
        raise AdmixkError("Give two or more files to merge.")
    suffixes = (SUFFIX, ".samples.tsv", ".dropped.tsv", *(PLINK_SUFFIXES if plink else ()))
    paths = [out / f"{STEM}{suffix}" for suffix in suffixes]
    stale = _earlier_plink_files(paths[0])
    refuse_existing(paths if plink else paths + stale, overwrite)
    later_filters = [flag for flag in FILTERS if flag.name not in FILE_FILTERS]
    filters = take_out(options, later_filters)
    unfiltered = options | {flag.name: flag.default for flag in later_filters}
    sets = _load_all(files, samples or [], unfiltered)
    g, dropped = merge_with_reasons(
        sets, names.split(",") if names else None, options["ambiguous"], options["threads"]
    )
    g = admixk.qc(g, threads=options["threads"], **filters)
    with staged(out) as stage:
        archive, sheet, dropped_path = (stage / path.name for path in paths[:3])
        if plink:
            # This writes the sheet too, with the ids as PLINK needs them.
            admixk.write_plink(g, stage / STEM)
        else:
            write_table(g.individuals, sheet)
        write_archive(g, archive)
        write_table(dropped, dropped_path)
        with ZipFile(archive, "a") as written:
            written.writestr(STAMPS, b"".join(_stamp(stage / path.name) for path in paths[3:]))
        for path in stale:
            path.unlink(missing_ok=True)
    return display.show_written(g, paths)


def _earlier_plink_files(archive: Path) -> list[Path]:
    """Those that are still as they were written with the archive. The user's own may have the same names."""
    with suppress(OSError, BadZipFile, KeyError), ZipFile(archive) as earlier:
        paths = map(archive.with_suffix, PLINK_SUFFIXES)
        return [path for path in paths if path.exists() and _stamp(path) in earlier.read(STAMPS)]
    return []


def _stamp(path: Path) -> bytes:
    return f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}\n".encode()


def _load_all(files: list[Path], sheets: list[Path], options: dict[str, Any]) -> list[admixk.Genotypes]:
    """One sheet for all may lack a whole file, as a reference's sheet lacks the unknowns."""
    if len(sheets) not in (0, 1, len(files)):
        raise AdmixkError(
            f"There are {counted(len(sheets), 'sample sheet')} for {counted(len(files), 'file')}. Give one"
            " for all, or one for each."
        )
    sets = []
    n_unlisted = 0
    for file, sheet in zip(files, cycle(sheets or [None])):
        try:
            g = load(file, options | {"samples": sheet})
        except NoIdsInCommon:
            n_unlisted += 1
            # A pipe cannot be read again.
            if len(sheets) > 1 or n_unlisted == len(files) or file.is_fifo():
                raise
            g = load(file, options | {"samples": None})
            note = warn(note_ids_only_in_genotypes(str(sheet), g.individuals["individual"].to_list()))
            g = replace(g, remarks=(*g.remarks, note))
        sets.append(g)
    return sets

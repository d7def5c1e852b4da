"""Reading genotypes: recognising the format, and what every format then has in common."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from admixk import _core
from admixk.arguments import check_threads, one_of, whole_number
from admixk.data.genotypes import Genotypes, complete
from admixk.data.haploids import look_doubled
from admixk.errors import AdmixkError, counted, file_errors, listing
from admixk.io.contigs import NAME_OF_NUMBER, SEX_AND_MITOCHONDRIAL_CONTIGS, could_be_human
from admixk.io.dataset import Dataset
from admixk.io.formats import FORMATS, Format
from admixk.io.formats.plink import refuse_oxford
from admixk.io.formats.vcf import check_limits, lacks_values
from admixk.io.formats.zarr import is_store
from admixk.io.plausibility import find_doubt
from admixk.io.samples import sheets_in
from admixk.io.text import content
from admixk.io.text.rows import SPREADSHEETS, Source, using_threads
from admixk.notes import Note

# Where files of several formats share a bare prefix, these are tried first, and then the rest in their order.
PREFERRED_SUFFIXES = (".bed", ".ped")


def read(
    path: str | PathLike[str],
    *,
    samples: Any = None,
    sheet: str | int | None = None,
    format: str | None = None,
    likelihoods: bool | None = None,
    ploidy: int | None = None,
    missing: str | int | None = None,
    one_row: bool | None = None,
    leading_columns: int | None = None,
    loci_in_rows: bool | None = None,
    min_depth: int | None = None,
    max_depth: int | None = None,
    min_gq: float | None = None,
    threads: int | None = None,
) -> Genotypes:
    """Read a genotype file of any supported format. Nothing is filtered unless you ask.

    The options are needed only where a file allows two readings, and the error then names them.

    Args:
        samples: A sample sheet or popmap, with a row for each individual or site. Several may be given.
            In Python, those are a list, and any may be a data frame.
        sheet: A workbook's sheet, by name or by number from 1: of the genotypes, or else of the samples.
        format: The format, if the file does not show it.
            A name that is not known gets a list of all.
        likelihoods: VCF: whether to use genotype likelihoods rather than calls. By default, depth decides.
            They come from PL, GL or AD, and are used where there are too few reads for unbiased calls.
        ploidy: 1 for pseudo-haploid calls, or the ploidy that a format does not state.
            By default, individuals with no heterozygous call are read as haploid. 2 keeps them diploid.
        missing: The code of a missing call.
        one_row: STRUCTURE and tables of alleles: whether an individual has one row.
        leading_columns: STRUCTURE, .ped, HapMap, DArT and tables: the columns before the calls.
        loci_in_rows: A table: which way round it is.
            True if rows are loci.
        min_depth: As in `qc`, but it works for a pipe too.
        max_depth: Likewise.
        min_gq: Likewise.
        threads: By default, one per available core.
    """
    if not isinstance(path, str | PathLike):
        raise AdmixkError(
            f"A path is needed, not {type(path).__name__}. For data in memory, use Genotypes.from_array."
        )
    source = Source(_locate(Path(path)))
    if sheet is not None and source.suffix in SPREADSHEETS:
        source.sheet = str(sheet)
    elif sheet is not None:
        samples = sheets_in(samples)
        workbooks = [at for at, each in enumerate(samples) if str(each).lower().endswith(SPREADSHEETS)]
        if not workbooks:
            raise AdmixkError(f"Neither {path} nor a sample sheet is a workbook. Leave out --sheet.")
        for at in workbooks:
            samples[at] = f"{samples[at]}#{sheet}"
    with source.naming_other_sheets():
        name = _recognise(source, ploidy) if format is None else one_of("format", format, list(FORMATS))
    file_format = FORMATS[name]
    if source.path.is_dir() and file_format.name != "zarr":
        raise AdmixkError(f"{source.path} is a Zarr store, not a {format} file. Leave the format out.")
    if ploidy is not None:
        ploidy = whole_number("ploidy", ploidy, 1, _core.MAX_PLOIDY)
    if leading_columns is not None:
        leading_columns = whole_number("leading_columns", leading_columns, 0, 10_000)
    options: dict[str, Any] = {
        "likelihoods": _wants_likelihoods(likelihoods, file_format, source, ploidy),
        "ploidy": ploidy,
        "missing": None if missing is None else str(missing),
        "one_row": one_row,
        "leading_columns": leading_columns,
        "loci_in_rows": loci_in_rows,
    }
    if limits := check_limits(min_depth, max_depth, min_gq):
        if not file_format.takes("limits"):
            raise lacks_values(source.path, limits[0].step)
        options["limits"] = limits
    with source.naming_other_sheets():
        g = _read_at_ploidy(file_format, source, options, threads).noting(*source.notes)
    g = _checked(g, file_format, source, is_stated=format is not None and ploidy is not None)
    g = replace(g, name=source.stem.removesuffix(".vcz"), source=str(source.path))
    g = g.noting(*_note_sex_chromosomes(g, file_format))
    return complete(g, samples, ploidy, threads)


def _locate(path: Path) -> Path:
    """The genotype file that is meant by its own path, by a companion's, or by their bare prefix."""
    if path in content.STANDARD_INPUT or Source(path).sheet:
        return path
    with file_errors(path):
        if path.is_dir() and not is_store(path):
            raise AdmixkError(f"{path} is a folder. Give the genotype file in it.")
        if path.exists() and _with_suffix(Source(path).suffix):
            return path
        main_suffixes = {
            companion: file_format.suffixes[0]
            for file_format in FORMATS.values()
            for companion in file_format.companions
        }
        if path.suffix.lower() in main_suffixes:
            path = Source(path).companion(main_suffixes[path.suffix.lower()])
        elif not path.exists():
            candidates = (
                Path(f"{path}{suffix}") for suffix in (*PREFERRED_SUFFIXES, *main_suffixes.values())
            )
            path = next((candidate for candidate in candidates if candidate.exists()), path)
        # For a file that is absent, this raises the operating system's own error.
        path.stat()
    return path


def _with_suffix(suffix: str) -> Format | None:
    return next((file_format for file_format in FORMATS.values() if suffix in file_format.suffixes), None)


def _recognise(source: Source, ploidy: int | None) -> str:
    """The format that has the file's suffix, or else the first that recognises its content."""
    if source.path.is_dir():
        return "zarr"
    refuse_oxford(source)
    if named := _with_suffix(source.suffix):
        return named.name
    for file_format in FORMATS.values():
        if file_format.recognises and file_format.recognises(source):
            if file_format.name == "counts" and ploidy == 1:
                from admixk.io.formats.counts import has_too_many_digits

                return "alleles" if has_too_many_digits(source) else "counts"
            return file_format.name
    line, text = source.lines[min(1, len(source.lines) - 1)]
    raise AdmixkError(
        f"{source.path} is in no format that admixk recognises. Its line {line} starts {text[:60]!r}. A"
        " table needs a row for each individual or locus, with calls such as 0, 1 and 2, or 120/124, or AG."
        " If the file is in one of these formats, give --format (format= in Python) to see what is wrong:"
        f" {', '.join(FORMATS)}."
    )


def _wants_likelihoods(
    likelihoods: bool | None, file_format: Format, source: Source, ploidy: int | None
) -> bool | None:
    """The option as the format's reader gets it."""
    if likelihoods not in (None, True, False):
        raise AdmixkError(f"likelihoods must be True, False or None, not {likelihoods!r}.")
    if not file_format.takes("likelihoods"):
        if likelihoods:
            raise AdmixkError(
                f"{source.path} is in the {file_format.name} format, from which only calls are read. Genotype"
                " likelihoods come from a Beagle file, or from PL, GL or AD in a VCF or BCF."
            )
        return None
    if likelihoods is None:
        # Whoever states that the calls are haploid means to use them. A Beagle file has none.
        return False if ploidy == 1 and file_format.name != "beagle" else None
    return bool(likelihoods)


def _checked(g: Dataset, file_format: Format, source: Source, *, is_stated: bool) -> Dataset:
    """Refuse data that look misread. If the user or the file states the layout, only note the doubt."""
    doubt = find_doubt(g)
    if doubt is None:
        return g
    if is_stated or not file_format.takes("ploidy"):
        return g.noting(doubt)
    raise AdmixkError(
        f"{source.path} seems to be misread as {g.layout}. {doubt.text} Check the header and the"
        " options, and remove any column that is not a locus. If the reading is right, give --format"
        f" {file_format.name} and --ploidy (format= and ploidy= in Python)."
    )


def _read_at_ploidy(
    file_format: Format, source: Source, options: dict[str, Any], threads: int | None
) -> Dataset:
    """A ploidy of 1 may be the layout's own, or that of haploids that it writes as homozygous diploids."""
    unstated = options | {"ploidy": None}
    if options["ploidy"] in (1, 2) and not file_format.takes("ploidy"):
        return _run_reader(file_format, source, unstated, threads)
    if options["ploidy"] != 1:
        return _run_reader(file_format, source, options, threads)
    is_readable = False
    with suppress(AdmixkError):
        g = _run_reader(file_format, source, unstated, threads)
        if look_doubled(g.calls, threads):
            return g
        is_readable = True
    try:
        return _run_reader(file_format, source, options, threads)
    except AdmixkError as error:
        if not is_readable:
            raise
        raise AdmixkError(
            f"{error} Read as diploid, the calls are too often heterozygous for haploids. If only some"
            " individuals are pseudo-haploid, leave the ploidy out: they are recognised."
        ) from error


def _run_reader(file_format: Format, source: Source, options: dict[str, Any], threads: int | None) -> Dataset:
    """Call a format's reader with the options that its signature names. To give any other is an error."""
    inapplicable = [
        name for name, value in options.items() if value is not None and not file_format.takes(name)
    ]
    if inapplicable:
        raise AdmixkError(
            f"{source.path} is in the {file_format.name} format, to which {listing(inapplicable)} does not"
            " apply. Leave it out, or give the format."
        )
    options = options | {"threads": check_threads(threads)}
    with using_threads(options["threads"]):
        return file_format.read(
            source, **{name: options[name] for name in filter(file_format.takes, options)}
        )


def _note_sex_chromosomes(g: Dataset, file_format: Format) -> list[Note]:
    contigs = g.loci["contig"].drop_nulls()
    names = contigs.unique(maintain_order=True)
    codes = SEX_AND_MITOCHONDRIAL_CONTIGS
    if file_format.numbers_sex_chromosomes and could_be_human(names):
        codes = codes + list(NAME_OF_NUMBER)
    found = names.filter(names.str.to_uppercase().str.strip_prefix("CHR").is_in(codes)).to_list()
    if not found:
        return []
    how_many = counted(int(contigs.is_in(found).sum()), "locus lies", "loci lie")
    text = (
        f"{how_many} on {listing(found)}, which PLINK's human coding takes for sex chromosomes or"
        " mitochondria. Such loci can cluster individuals by sex or maternal line, unless you take them out"
        f" of the file or, in a command that has filters, give --exclude-chromosomes {','.join(found)}"
    )
    return [Note("sex_chromosomes", text)]

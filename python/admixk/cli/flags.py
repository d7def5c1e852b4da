"""A command's options, made from the Python function behind it, and the groups that several share.

An option has the argument's name, type and default. Its help is the first line of the argument's description.
"""

import functools
import inspect
import re
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import docstring_parser
from cyclopts import Group, Parameter

import admixk
from admixk.cli import display
from admixk.cli.terminal import carry_out
from admixk.errors import AdmixkError
from admixk.inputs import guarded
from admixk.io.formats import FORMATS, vcf
from admixk.judging.criteria import costly_names
from admixk.models.folds import Holdout
from admixk.models.runs import Method, Precision
from admixk.work import memory

Command = Callable[..., dict[str, Any]]
K = Parameter(name=["-k", "--k", "-K"])
OUT = Parameter(name=["--out", "-o"])

# The arguments that have another type or name on the command line, where all values come from text.
SPELLINGS: dict[str, object] = {
    "chromosomes": str | None,
    "criteria": Annotated[list[str] | None, Parameter(consume_multiple=True)],
    "exclude_chromosomes": str | None,
    "executor": Annotated[str | None, Parameter(name="--scheduler")],
    "extent": Annotated[str | None, Parameter(allow_leading_hyphen=True)],
    "folds": int,
    "fst.inbreeding": Annotated[bool | None, Parameter(negative="--no-inbreeding")],
    "holdout": Holdout,
    "k": Annotated[int | None, K],
    "keep": Path | None,
    "likelihoods": Annotated[bool | None, Parameter(negative="--no-likelihoods")],
    "loci": Path | None,
    "loci_in_rows": Annotated[bool | None, Parameter(negative="--individuals-in-rows")],
    "migration.outline": Path | None,
    "n_individuals": Annotated[int, Parameter(name="--individuals")],
    "n_loci": Annotated[int, Parameter(name="--loci")],
    "node_variances": Annotated[bool | None, Parameter(negative="--no-node-variances")],
    "one_row": Annotated[bool | None, Parameter(negative="--no-one-row")],
    "out": Annotated[Path | None, OUT],
    "precision": Precision,
    # A code such as -9 looks like an option.
    "read.missing": Annotated[str | None, Parameter(allow_leading_hyphen=True)],
    "remove": Path | None,
    "sampled": str | None,
    "samples": list[Path] | None,
    "supervised": str | None,
    "sweep.method": Method,
    "write_figure.size": str | None,
}

# The options whose values are registered elsewhere, and are listed in their help.
NAMES: dict[str, list[str]] = {"read.format": list(FORMATS), "criteria": costly_names()}


def flags(
    function: Callable[..., object], names: str, group: Group | None = None, **defaults: object
) -> list[inspect.Parameter]:
    """The named arguments of a function, as options. `defaults` are those in which the command differs."""
    arguments = inspect.signature(function).parameters
    options = []
    for name in names.split():
        default = defaults.get(name, arguments[name].default)
        settings: dict[str, Any] = {"help": _help(function, name)}
        if group:
            settings["group"] = group
        if default is True:
            settings["negative"] = f"--no-{name}"
        kind = SPELLINGS.get(f"{function.__name__}.{name}", SPELLINGS.get(name, arguments[name].annotation))
        annotation = Annotated[kind, Parameter(**settings)]  # type: ignore[valid-type]
        options.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    return options


def takes(*lists: list[inspect.Parameter]) -> Callable[[Command], Callable[..., None]]:
    """Puts these options in place of a command's `**options`, which then holds them. Adds `PRINTING` too."""
    options = [option for each in lists for option in each]
    defaults = {option.name: option.default for option in options}

    def decorate(command: Command) -> Callable[..., None]:
        @functools.wraps(command)
        def with_defaults(*arguments: object, **given: Any) -> None:
            printing = {each.name: given.pop(each.name, each.default) for each in PRINTING}
            carry_out(lambda: guarded(command, *arguments, **defaults | given), **printing)

        own = inspect.signature(command).parameters
        parameters = [*(own[name] for name in own if name != "options"), *options, *PRINTING]
        with_defaults.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_defaults.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_defaults

    return decorate


def take_out(options: dict[str, Any], wanted: list[inspect.Parameter]) -> dict[str, Any]:
    return {option.name: options.pop(option.name) for option in wanted}


def _help(function: Callable[..., object], name: str) -> str:
    # Python's option -OO strips all docstrings.
    first_line = _first_lines(function).get(name, "")
    names = NAMES.get(name, NAMES.get(f"{function.__name__}.{name}"))
    return f"{first_line} The names are {', '.join(names)}." if names else first_line


@functools.cache
def _first_lines(function: Callable[..., object]) -> dict[str, str]:
    parsed = docstring_parser.parse(inspect.getdoc(function) or "", docstring_parser.Style.GOOGLE)
    return {argument.arg_name: (argument.description or "").partition("\n")[0] for argument in parsed.params}


_READING = Group("Reading: all but --samples are needed only if an error asks")

READING = flags(
    admixk.read,
    "samples sheet format likelihoods ploidy missing one_row leading_columns loci_in_rows",
    _READING,
)
FILTERS = flags(
    admixk.qc,
    "min_depth max_depth min_gq keep remove chromosomes exclude_chromosomes keep_failed"
    " max_individual_missing max_locus_missing min_mac min_maf one_per_rad_locus thin ld_r2 ld_window",
    Group("Quality control, in this order"),
)
THREADS = flags(admixk.qc, "threads")
PRINTING = flags(carry_out, "json quiet", Group("Printing"))
# The filters that judge each call or individual by itself. The others would choose loci by the unknowns.
FILTERS_OF_UNKNOWNS = (*vcf.FIELDS, "keep_failed", "max_individual_missing")


def load(file: Path, options: dict[str, Any]) -> admixk.Genotypes:
    """Read and filter a file. The options for that are taken out of `options`."""
    filters = take_out(options, FILTERS)
    # These are applied while reading, so that the file is read only once, and may be a pipe.
    limits = {name: filters.pop(name) for name in vcf.FIELDS}
    g = admixk.read(file, threads=options["threads"], **limits, **take_out(options, READING))
    display.announce(g)
    g = admixk.qc(g, threads=options["threads"], **filters)
    # Where a `ulimit` denies them memory, Polars and the core end the process.
    if (room := memory.find_room()).limit.startswith("ulimit"):
        remedy = "Raise that limit, or use fewer loci (--thin, --ld-r2)."
        memory.require(memory.BYTES_PER_LOCUS * g.n_loci, room, str(file), remedy)
    return g


def load_unknowns(file: Path, options: dict[str, Any]) -> admixk.Genotypes:
    """Individuals to compare with a reference, whose `options` these are and stay."""
    unset = {flag.name: flag.default for flag in FILTERS if flag.name not in FILTERS_OF_UNKNOWNS}
    return load(file, options | unset | {"samples": None})


def parse_list(text: str, option: str = "-k") -> "chain[int]":
    """Values such as "3", "1-8" or "2,4-6"."""
    ranges = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:-|\u2013|:|\.\.)\s*(\d{1,9})\s*)?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise AdmixkError(
                f"{option} {text} is not a list of numbers. Write it like {option} 3, {option} 1-8 or"
                f" {option} 2,4-6."
            )
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return chain(*ranges)

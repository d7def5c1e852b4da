"""The formats of genotype files. `docs/extending/format.md` shows how to add one."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import NamedTuple

from admixk.io.dataset import Dataset
from admixk.io.text.rows import Source


class Format(NamedTuple):
    """A format of genotype files. Its module holds one of these, under any name.

    Attributes:
        name: What `--format` calls it.
        read: Takes a `Source`, and by keyword whichever options of `admixk.read` apply to the format.
        suffixes: The suffixes that settle the format, in lower case.
        recognises: Whether a file with no known suffix is in this format, judging by its content.
        companions: The suffixes of the files that go with the genotypes. Given one of those files, or their
            bare prefix, `admixk.read` opens the file with the first of `suffixes`.
        numbers_sex_chromosomes: Whether the format writes the human X, Y and MT as numbers, as PLINK does.
    """

    name: str
    read: Callable[..., Dataset]
    suffixes: tuple[str, ...] = ()
    recognises: Callable[[Source], bool] | None = None
    companions: tuple[str, ...] = ()
    numbers_sex_chromosomes: bool = False

    def takes(self, option: str) -> bool:
        return option in inspect.signature(self.read).parameters


# A file with no known suffix is offered to these in order. The last three judge only by patterns.
NAMES = [
    "admixk",
    "bed",
    "pgen",
    "ped",
    "tped",
    "vcf",
    "zarr",
    "beagle",
    "eigenstrat",
    "genepop",
    "arlequin",
    "fstat",
    "genetix",
    "hapmap",
    "raw",
    "traw",
    "dart",
    "genalex",
    "alleles",
    "structure",
    "counts",
]
# Every other format has a module of its own name.
MODULES = {
    "admixk": "archive",
    "bed": "plink",
    "pgen": "plink",
    "tped": "ped",
    "traw": "raw",
    "genetix": "fstat",
}


class _Formats(Mapping[str, Format]):
    """The formats by name. Each module is imported on first use, so a `.bed` waits for no other reader."""

    def __getitem__(self, name: str) -> Format:
        if name not in NAMES:
            raise KeyError(name)
        module = import_module(f"{__name__}.{MODULES.get(name, name)}")
        return next(each for each in vars(module).values() if isinstance(each, Format) and each.name == name)

    def __iter__(self) -> Iterator[str]:
        return iter(NAMES)

    def __len__(self) -> int:
        return len(NAMES)


FORMATS = _Formats()

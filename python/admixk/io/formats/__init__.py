"""The formats of genotype files, a module for each. `docs/extending/format.md` shows how to add one."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import NamedTuple

from admixk.io.dataset import Dataset
from admixk.io.text.rows import Source


class Format(NamedTuple):
    """A format of genotype files. Its module holds one of these as `FORMAT`.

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
MODULES = [
    "archive",
    "plink",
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


class _Formats(Mapping[str, Format]):
    """The formats by name. Each module is imported on first use, so a `.bed` waits for no other reader."""

    def __init__(self) -> None:
        # Every other module is named after its format.
        names = {"archive": "admixk", "plink": "bed"}
        self._modules = {names.get(module, module): module for module in MODULES}

    def __getitem__(self, name: str) -> Format:
        declared: Format = import_module(f"{__name__}.{self._modules[name]}").FORMAT
        return declared

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)


FORMATS = _Formats()

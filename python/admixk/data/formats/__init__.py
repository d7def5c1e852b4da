"""The formats of genotype files, a module for each. `docs/extending/format.md` shows how to add one."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from admixk.data.formats.declaration import Format

# A file with no known suffix is offered to these in order. The last three judge only by patterns.
MODULES = [
    "archive",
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


class _Formats(Mapping[str, Format]):
    """The formats by name. Each module is imported on first use, so a `.bed` waits for no other reader."""

    def __init__(self) -> None:
        # A module is named after its format, except that of our own.
        self._modules = {"admixk" if module == "archive" else module: module for module in MODULES}

    def __getitem__(self, name: str) -> Format:
        declared: Format = import_module(f"{__name__}.{self._modules[name]}").FORMAT
        return declared

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)


FORMATS = _Formats()

"""The result folder. `docs/results.md` describes it.

The files at the top are for people and other programs. `admixk.load` reads only `run.json` and the
exact copies under `exact/`, so a table that was edited in a spreadsheet does no harm.
"""

from admixk.output.folder.writer import hold

__all__ = ["hold"]

"""Whether two sweeps gave the same bits, and what a folder has stored."""

import numpy as np

from admixk.output.folder.record import TABLES, plain


def assert_same(ours, theirs):
    for name in TABLES:
        assert getattr(ours, name).equals(getattr(theirs, name)), name
    assert ours.tables.keys() == theirs.tables.keys()
    assert all(table.equals(theirs.tables[name]) for name, table in ours.tables.items())
    assert ours.fits.keys() == theirs.fits.keys()
    for k, fit in ours.fits.items():
        assert np.array_equal(fit.q, theirs.fit(k).q, equal_nan=True)
        assert np.array_equal(fit.p, theirs.fit(k).p)
    assert (ours.recommendation, ours.missing) == (theirs.recommendation, theirs.missing)
    assert plain(ours.answer) == plain(theirs.answer)


def plain_files(folder):
    paths = (
        path for path in folder.rglob("*") if path.is_file() and "parts" not in path.relative_to(folder).parts
    )
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.suffix != ".npz"}


def assert_kept(before, folder):
    """The tasks that were `stored` are untouched, except that a later start may have lost its frequencies."""
    after = stored(folder)
    for name, entry in before.items():
        file, *_ = entry
        if after[name] != entry:
            assert after[name][0] == file and ".start" in name and not name.endswith(".start1")
            with np.load(folder / "exact/parts" / file) as archive:
                assert archive["p"].size == 0


def stored(folder):
    """Each stored task, with what would change if it were written again."""
    files = folder.glob("exact/parts/[!.]*.npz")
    return {
        path.name.rsplit(".", 2)[0]: (path.name, path.stat().st_ino, path.stat().st_mtime_ns)
        for path in files
    }

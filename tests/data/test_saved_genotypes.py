"""The `.admixk` files of an earlier release open with the values that it read from them."""

import pytest

import admixk
from paths import TESTS


@pytest.mark.parametrize(
    ("name", "checksum", "n_missing", "log_likelihood"),
    [
        ("diploids", "e8de7f5a0b4aa212cd26eba8a47740d5", 19, -80.5088),
        ("mixed", "931ce917fd23bcee99c9d06777b11cfe", 1, -119.3479),
    ],
)
def test_they_open_whole(name, checksum, n_missing, log_likelihood):
    g = admixk.read(TESTS / f"saved/2/{name}.admixk")
    assert (g.n_individuals, g.n_loci, g.n_missing) == (6, 20, n_missing)
    assert g.calls.checksum() == f"xxh3-128:{checksum}"
    assert admixk.fit(g, 1).log_likelihood == pytest.approx(log_likelihood, abs=1e-3)

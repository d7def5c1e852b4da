"""The colours of clusters and of columns, as people with and without colour blindness see them."""

import numpy as np
import pytest

from admixk import _core, plot
from admixk.plot import style
from colour_vision import distances, is_blue

CLUSTERS = [plot.colour(cluster) for cluster in range(1, _core.MAX_K + 1)]
OKABE_ITO = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"]


def closest(colours):
    first, second = np.triu_indices(len(colours), 1)
    return distances(colours, colours)[:, first, second].min()


def test_the_measure_confuses_what_the_colour_blind_confuse():
    normal, _, deuteranope, _ = distances(["#D62728"], ["#2CA02C"]).ravel()
    assert normal > 25
    assert deuteranope < 5
    assert is_blue(OKABE_ITO).tolist() == [True, False, False, False, True, False, False]


@pytest.mark.parametrize(("k", "share"), [(12, 1), (20, 0.75)])
def test_clusters_stay_about_as_far_apart_as_okabe_and_itos_in_every_vision(k, share):
    assert closest(CLUSTERS[:k]) >= share * closest(OKABE_ITO)


def test_only_one_cluster_is_blue_and_neighbours_differ_at_any_k():
    assert is_blue(CLUSTERS).sum() == 1
    assert len(set(CLUSTERS)) == len(CLUSTERS)
    assert distances(CLUSTERS[:-1], CLUSTERS[1:]).diagonal(axis1=1, axis2=2).min() > 5


def test_a_column_has_neither_the_colours_nor_the_marker_of_clusters():
    looks = style.column_looks([*range(70), 0]).values()
    assert len({(look["color"], look["marker"]) for look in looks}) == len(looks) == 70
    assert "o" not in {look["marker"] for look in looks}
    colours = list({look["color"] for look in looks})
    assert not set(colours) & set(CLUSTERS)
    assert distances(colours, CLUSTERS[:8])[0].min() > 12
    assert closest(colours) > closest(OKABE_ITO)

"""What comes round again may be the antenna or an object."""

import numpy as np
import pytest

from tests.tracking.scenes import along, lines, purity, track, with_clutter


def orbit(scans_in_one, centre=700j):
    return centre + 150 * np.exp(2j * np.pi * np.arange(160) / scans_in_one)


def turning(table, period):
    """Each detection at the time when the beam passes it."""
    return table.assign(time=table.time + period * (np.arctan2(table.true_x, table.true_y) / (2 * np.pi) % 1))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("scans_in_one", [14.3, 40])
def test_an_orbit_is_one_track(scans_in_one, causal):
    result = track(along(orbit(scans_in_one), period=0.5), causal=causal)
    assert result.learnt["period"] == 0.5
    assert result.tracks.track.nunique() == 1


def test_an_orbit_in_clutter():
    result = track(with_clutter(along(orbit(33.3)), 2, -1000, 1000))
    assert result.learnt["period"] == 1
    assert purity(result) > 0.98


def test_orbits_under_a_turning_antenna():
    result = track(turning(along(orbit(35, 900), orbit(35, -800), period=3), 3))
    assert result.learnt["period"] == pytest.approx(3, rel=0.02)
    assert purity(result) > 0.98


def test_vehicles_that_pass_at_even_intervals():
    since = np.arange(250) - 50 * np.arange(5)[:, None]
    result = track(along(*np.where((since >= 0) & (since < 14), 15 * since - 100 + 60j, np.nan)))
    assert result.learnt["period"] == 1
    assert purity(result) == 1


def test_a_row_of_buoys_is_no_path():
    buoys = 500 * np.exp(1j * np.linspace(0.1, 3, 12))
    result = track(turning(lines(np.column_stack([buoys.real, buoys.imag]), np.zeros((12, 2)), scans=20), 1))
    assert result.learnt["period"] == pytest.approx(1)
    assert purity(result) == 1

"""GeoTIFF scenes: their pixels, their place on the Earth, and land."""

import json
import pickle
import random
import sys

import numpy as np
import pandas as pd
import pytest

import echotrack as et
from echotrack.errors import InputError
from echotrack.formats import rasters
from echotrack.options import Options

rasterio = pytest.importorskip("rasterio")
pyproj = pytest.importorskip("pyproj")

from tests.tables.scenes import SENTINEL_NAME, chip_counts, control_points, misses, swath, write, write_sentinel  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

POWER = np.arange(1, 40 * 60 + 1, dtype=np.float32).reshape(40, 60)
UTM = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 500_000, 0, -20, 0)}
DEGREES = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.001, 0, 179.97, 0, -0.001, 0.04)}


@pytest.fixture
def read(tmp_path):
    def read(values=POWER, profile=None, name="scene.tif", **options):
        return rasters.read(write(tmp_path / name, values, **profile or {}), Options(**options))

    return read


@pytest.mark.parametrize(
    ("values", "scale"),
    [(POWER, None), (np.sqrt(POWER), "amplitude"), (10 * np.log10(POWER) - 50, "db"), (1j * np.sqrt(POWER), None)],
)
def test_each_scale_gives_power(read, values, scale):
    np.testing.assert_allclose(read(values, scale=scale).frame(0), POWER * (1e-5 if scale == "db" else 1), rtol=1e-5)


def test_slices_are_read_lazily_also_in_another_process(read, tmp_path):
    frame = pickle.loads(pickle.dumps(read(profile=UTM))).frame(0)
    write(tmp_path / "scene.tif", 2 * POWER)
    for key in (np.s_[3], np.s_[5:9, 50:], np.s_[::-7, 2], np.s_[4:4], np.s_[-1, -1], np.s_[[1, 5], 3:20:4]):
        np.testing.assert_array_equal(frame[key], 2 * POWER[key], strict=True)


def test_borders_are_missing_and_small_negatives_are_zero(read):
    values = POWER.copy()
    values[0], values[1], values[2, :3] = 0, -9999, -0.5
    frame = read(values, {"nodata": -9999}).frame(0).values
    assert np.isnan(frame[:2]).all()
    np.testing.assert_array_equal(frame[2:], np.maximum(values[2:], 0))


def test_only_sentinel_integers_need_no_scale(read):
    counts = np.full((4, 5), 60_000, np.uint16)
    sentinel = read(counts, name=SENTINEL_NAME)
    assert (sentinel.frame(0)[0, 0], sentinel.times[0]) == (3.6e9, 1707825601)
    assert read(counts, control_points((4, 5))).frame(0)[0, 0] == 3.6e9
    with pytest.raises(InputError, match=r"uint16.*--scale"):
        read(counts, UTM)


def test_a_transform_places_the_middle_of_a_pixel(read):
    scene = read(profile=UTM, train_m=100, guard_m=30)
    place = scene.locate(np.array([1.0]), np.array([2.0]))
    assert (place["x"], place["y"]) == (500_025, -30) == (scene.frame(0).x[2], scene.frame(0).y[1])
    # Zone 31 has 3° east at 500 km, and is 0.9996 of true size there.
    expected = [3 + 25 / 0.9996 / 111_319.5, -30 / 0.9996 / 110_574.3]
    assert np.r_[place["longitude"], place["latitude"]] == pytest.approx(expected, abs=1e-8)
    assert scene.defaults == {"train": (5, 10), "guard": (2, 3)}


@pytest.mark.parametrize("start", [(4.0, 58.0), (-179.0, 80.0)])
def test_control_points_place_a_whole_swath_within_a_metre(tmp_path, start):
    shape = (17_000, 25_000)
    profile = control_points(shape, start=start) | {"dtype": "uint16", "sparse_ok": True}
    rasterio.open(tmp_path / "scene.tif", "w", "GTiff", *shape[::-1], 1, **profile).close()
    scene = rasters.read(tmp_path / "scene.tif", Options())
    row, column = np.random.default_rng(0).uniform(0, shape, (500, 2)).T
    place = scene.locate(row, column)
    errors = pyproj.Geod(ellps="WGS84").inv(place["longitude"], place["latitude"], *swath(row, column, start))[2]
    assert errors.max() < 1
    assert scene.cell_size == pytest.approx((10, 10), rel=1e-3)


def polygons(path, *boxes):
    rings = [
        [[[west, south], [east, south], [east, north], [west, north], [west, south]]]
        for west, south, east, north in boxes
    ]
    path.write_text(json.dumps({"type": "MultiPolygon", "coordinates": rings}))
    return path


@pytest.mark.parametrize("form", ["geojson", "same pixels", "other pixels"])
def test_land_is_missing_whatever_form_its_mask_has(read, tmp_path, form):
    land = np.zeros(POWER.shape, bool)
    land[10:20, 20:50] = True
    if form == "geojson":
        mask = polygons(tmp_path / "land.json", (179.99, 0.02, 180, 0.03), (-180, 0.02, -179.98, 0.03), (0, 0, 9, 9))
    elif form == "same pixels":
        mask = write(tmp_path / "land.tif", land.astype(np.uint8))
    else:
        coarse = DEGREES | {"transform": rasterio.Affine(0.01, 0, 179.97, 0, -0.01, 0.04)}
        mask = write(tmp_path / "land.tif", land[::10, ::10].astype(np.uint8), **coarse)
    scene = read(profile=DEGREES, land_mask=mask)
    np.testing.assert_array_equal(scene.frame(0).isnull(), land)
    np.testing.assert_array_equal(scene.frame(0)[15:, 33:].isnull(), land[15:, 33:])
    assert not any("land mask" in note for note in scene.notes)
    widened = read(profile=DEGREES, land_mask=mask, land_buffer=222).frame(0).isnull()
    assert np.flatnonzero(widened[15]).tolist() == list(range(18, 52))


def test_the_lack_of_land_is_said(read, tmp_path):
    assert "No land mask was given" in read().notes[-1]
    assert "Nothing in the land mask" in read(profile=UTM, land_mask=polygons(tmp_path / "a", (9, 9, 10, 10))).notes[-1]
    with pytest.raises(InputError, match="not in longitude and latitude"):
        read(profile=UTM, land_mask=polygons(tmp_path / "a", (500_000, 0, 500_100, 10)))
    with pytest.raises(InputError, match="must match"):
        read(land_mask=write(tmp_path / "land.tif", np.ones((3, 3), np.uint8)))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (10 * np.log10(POWER / 1000), {}, "--scale db"),
        (np.stack([POWER, POWER]), {}, "bands are 1, 2.*--band"),
        (POWER, {"band": 2}, "bands are 1\\."),
        (POWER, {"train_m": 50}, "need --pixel-size"),
        (POWER, {"train_m": 50, "train": 3, "pixel_size": 1}, "not both"),
    ],
)
def test_doubts_are_named(read, values, options, message):
    with pytest.raises(InputError, match=f"scene.tif: .*{message}"):
        read(values, **options)


def test_cut_off_and_oversized_files_are_refused(tmp_path):
    path = write(tmp_path / "scene.tif", POWER)
    for size in (9000, 100):
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(InputError, match="cut off"):
            rasters.read(path, Options())
    for side, rows in ((70_000, 1), (20_000, 20_000)):
        layout = {"sparse_ok": True, "blockysize": rows, "compress": "deflate", "bigtiff": "yes"}
        rasterio.open(tmp_path / "big.tif", "w", "GTiff", side, side, 1, dtype="float32", **layout).close()
        with pytest.raises(InputError, match="limit"):
            rasters.read(tmp_path / "big.tif", Options())


def test_no_other_file_is_read(tmp_path):
    other = write(tmp_path / "other.tif", np.zeros(POWER.shape, np.uint8))
    virtual = f"""<VRTDataset rasterXSize="60" rasterYSize="40"><Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI>
        </Metadata><VRTRasterBand dataType="Byte" band="1"><SimpleSource><SourceFilename>{other}</SourceFilename>
        </SimpleSource></VRTRasterBand></VRTDataset>"""
    (tmp_path / "virtual.tif").write_text(virtual)
    with pytest.raises(InputError, match="not a TIFF"):
        rasters.read(tmp_path / "virtual.tif", Options())
    path = write(tmp_path / "zip!a #1.tif", POWER)
    path.with_suffix(".tif.msk").write_text(virtual)
    with rasterio.open(path) as plainly_opened:
        assert not plainly_opened.read_masks(1).any()
    np.testing.assert_array_equal(rasters.read(path, Options()).frame(0), POWER)


def test_damaged_files_are_read_or_refused(tmp_path):
    generator, refused = random.Random(0), 0
    points = {"gcps": control_points((4, 6))["gcps"][::31], "crs": "EPSG:4326"}
    for profile in [UTM, points] * 30:
        path = write(tmp_path / "scene.tif", POWER[:4, :6], **profile)
        data = bytearray(path.read_bytes())
        for _ in range(4):
            data[generator.randrange(len(data))] = generator.randrange(256)
        path.write_bytes(data)
        try:
            assert not (rasters.read(path, Options()).frame(0)[:4, :6] < 0).any()
        except InputError:
            refused += 1
        path.unlink()
    assert 5 < refused < 55


def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("echotrack.formats.rasters.")]:
        monkeypatch.delitem(sys.modules, name)
        monkeypatch.delattr(rasters, name.rpartition(".")[2])
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(InputError, match=r'pip install "echotrack\[geo\]"'):
        rasters.read(tmp_path / "scene.tif", Options())


def test_faint_ships_come_back_at_their_latitude_and_longitude(tmp_path):
    ships = [(100, 60), (250, 801), (430, 333), (590, 500)]
    et.process(write_sentinel(tmp_path / SENTINEL_NAME, (600, 900), ships), tracking=False, output=tmp_path)
    points = json.loads((tmp_path / "detections.geojson").read_text())["features"]
    found = pd.DataFrame([point["geometry"]["coordinates"] for point in points], columns=["longitude", "latitude"])
    assert (misses(found, ships).min(axis=1) < 10).all()
    assert len(found) <= len(ships) + 4  # Half a false alarm is expected.


def test_a_long_faint_ship_does_not_hide_itself(tmp_path):
    path = write_sentinel(tmp_path / SENTINEL_NAME, (300, 400), [(150, 200)], contrast_db=6, size=(31, 5))
    assert np.count_nonzero(misses(et.process(path, tracking=False).detections, [(150, 200)]) < 300) == 1


def test_each_chip_gives_its_ship_once(recordings):
    central, other = chip_counts(recordings / "sar")
    assert np.count_nonzero(central) >= 120
    assert np.count_nonzero(central == 1) >= 110
    assert other.mean() <= 1


def test_a_bands_name_gives_its_scale(tmp_path):
    path = write(tmp_path / "scene.tif", 10 * np.log10(POWER) + 1, **UTM)
    with rasterio.open(path, "r+") as file:
        file.set_band_description(1, "Intensity_VV_db")
    np.testing.assert_allclose(rasters.read(path, Options()).frame(0), POWER * 10**0.1, rtol=1e-5)

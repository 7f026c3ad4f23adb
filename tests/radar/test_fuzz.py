"""However a file is damaged, reading it either works or raises InputError."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echotrack import InputError
from tests.radar import files
from tests.radar.scenes import Target, beat, blob, detections, opened

NUMBERS = [
    "0",
    "-1",
    "1",
    "2",
    "3",
    "7",
    "0.5",
    "1e-300",
    "1e308",
    "1e999",
    "99999999999",
    "NaN",
    "",
    "x",
    "[]",
    "null",
]


def read(path):
    with suppress(InputError):
        recording = opened(path)
        assert np.isfinite(recording.times).all()
        detections(recording, len(recording) - 1)


def container(write):
    def make(folder):
        path = write(
            folder,
            blob((8, 12), (3, 4))[None].repeat(2, 0),
            ("time", "doppler", "range"),
            time=[0.0, 1],
            range_step=2.0,
        )
        return path, path

    return make


def ti(name, text):
    def make(folder):
        (folder / "adc.bin").write_bytes(files.dca1000(50 * beat([Target()]).reshape(1, 32, 2, 4, 96)))
        (folder / name).write_text(text)
        return folder, folder / name

    return make


def infineon(folder):
    return folder, files.infineon(folder, beat([Target()], [(0, 0)] * 3, 1, (8, 16))[None]) / "config.json"


def radiate(folder):
    return folder, files.radiate(folder, [blob((20, 30), (3, 4))] * 2) / "Navtech_Polar.txt"


def oxford(folder):
    return folder, next(files.oxford(folder, [blob((400, 9), (3, 4))]).glob("radar/*"))


TEXTS = {
    "cfg": ti("a.cfg", files.cfg(extra="compRangeBiasAndRxChanPhase 0.1" + " 1 0" * 12)),
    "json": ti("a.mmwave.json", files.studio_json()),
    "log": ti("a_LogFile.txt", files.studio_log()),
    "infineon": infineon,
    "radiate": radiate,
}
BINARIES = {write.__name__: container(write) for write in files.CONTAINERS if write is not files.labelled} | {
    "oxford": oxford
}


@pytest.mark.parametrize("name", TEXTS | BINARIES)
def test_any_bytes_changed_or_cut_off(tmp_path, name):
    source, file = (TEXTS | BINARIES)[name](tmp_path)
    whole = file.read_bytes()
    places = st.integers(0, len(whole) - 1)

    @given(st.dictionaries(places, st.integers(0, 255), max_size=4), st.none() | places)
    def check(changes, end):
        file.write_bytes(bytes(changes.get(place, byte) for place, byte in enumerate(whole))[:end])
        read(source)

    check()


@pytest.mark.parametrize("name", TEXTS)
def test_any_numbers_in_the_settings(tmp_path, name):
    source, file = TEXTS[name](tmp_path)
    pieces = re.split(r"(?<=[ ,])([\d.e+-]+)", file.read_text())

    @given(st.dictionaries(st.sampled_from(range(1, len(pieces), 2)), st.sampled_from(NUMBERS), min_size=1, max_size=2))
    def check(changes):
        file.write_text("".join(changes.get(place, piece) for place, piece in enumerate(pieces)))
        read(source)

    check()

import io
import os
import shutil
import signal
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import echotrack as et
from echotrack.cli import main
from echotrack.cli.wildcards import expand
from tests.pipeline.inputs import contents, two_boats, write_maps
from tests.radar import files


@pytest.fixture
def echotrack(monkeypatch, capsys, tmp_path):
    """Runs the command in a folder that holds maps.npz and boats.csv, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    write_maps("maps.npz")
    two_boats().to_csv("boats.csv", index=False)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["echotrack", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        out, errors = capsys.readouterr()
        return stop.value.code, out, [line for line in errors.splitlines() if not line.startswith("Compiling")]

    return run


def test_track_writes_its_files_and_a_plain_summary(echotrack):
    status, out, errors = echotrack("track boats.csv -o out --sigma 2")
    assert (status, errors) == (0, [])
    assert "Tracks      2, of which 2 move" in out
    assert "\x1b" not in out
    assert {"time", "track", "x", "y", "vx", "vy", "existence", "moving"} <= set(pd.read_csv("out/tracks.csv"))
    assert tomllib.loads(Path("out/settings.toml").read_text())["given"] == {"sigma": 2}


def test_a_run_is_repeated_from_its_settings(echotrack):
    echotrack("track maps.npz -o first --pfa 1e-3 --causal")
    assert echotrack("track maps.npz -o second --settings first/settings.toml")[0] == 0
    assert contents(Path("first")) == contents(Path("second"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("detect absent.npy", "absent.npy"),
        ("detect bare.npy", "--axes"),
        ("detect bare.npy --axes doppler,range --scale power", "axes"),
        ("detect negative.npy --axes doppler,range --scale power", "negative"),
        ("detect maps.npz --pfa 1.5", "less than 1"),
        ("detect maps.npz --train 0", "no reference cells"),
        ("detect maps.npz --clutter Weibul", "Weibull"),
        ("detect maps.npz --settings absent.toml", "absent.toml"),
        ("track out/detections.csv", "is an input"),
        ("track boats.csv --truth absent.csv", "absent.csv"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_earlier_output(echotrack, line, message):
    np.save("bare.npy", np.ones((4, 16, 32)))
    np.save("negative.npy", np.random.default_rng(0).normal(size=(16, 32)))
    echotrack("detect boats.csv -o out")
    before = contents(Path("out"))
    status, out, errors = echotrack(f"{line} -o out")
    assert (status, out, len(errors)) == (2, "", 1)
    assert message in errors[0]
    assert contents(Path("out")) == before


def test_a_batch_finishes_what_it_can_and_then_fails(echotrack):
    status, out, errors = echotrack("track absent.csv boats.csv -o out")
    assert status == 2
    assert "absent.csv" in errors[1]
    assert "tracks 2" in out
    assert "done before" in echotrack("track absent.csv boats.csv -o out")[1]


def test_the_parts_of_a_capture_are_one_input(echotrack):
    data = np.random.default_rng(0).integers(-99, 99, 3 * 32 * 2 * 4 * 96 * 2, "<i2").tobytes()
    Path("radar.cfg").write_text(files.cfg())
    Path("adc_Raw_0.bin").write_bytes(data[:1000])
    Path("adc_Raw_1.bin").write_bytes(data[1000:])
    assert "read as one capture" in echotrack("detect adc_Raw_0.bin adc_Raw_1.bin -o one")[1]
    assert Path("one/detections.csv").exists()
    assert echotrack("detect adc_Raw_0.bin adc_Raw_1.bin boats.csv ./boats.csv -o two")[0] == 0
    assert sorted(path.name for path in Path("two").iterdir()) == ["adc_Raw_0", "boats"]


def test_a_terminal_that_lacks_a_character_still_gets_the_summary(echotrack, monkeypatch):
    Path("boats.csv").rename("船.csv")
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp437"))
    assert echotrack("inspect 船.csv")[0] == echotrack("track --help")[0] == 0
    assert terminal.buffer.getvalue().startswith(b"?.csv")


def test_a_lack_of_memory_is_one_message(echotrack, monkeypatch):
    monkeypatch.setattr("echotrack.formats.open", lambda *_: np.empty(2**60, np.uint8))
    status, _, (error,) = echotrack("track boats.csv -o out")
    assert status == 2
    assert "not enough memory" in error


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and a cap on memory")
@pytest.mark.parametrize("line", ["track huge.csv", "detect huge.npy --axes doppler,range"])
def test_input_past_a_limit_is_refused_under_caps_on_memory_and_time(line, tmp_path):
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.float32, (40_000, 40_000))
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(3 << 30)
    capped = ["sh", "-c", f'ulimit -d {2 << 20}; ulimit -t 30; exec "$0" -m echotrack {line} -o out', sys.executable]
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    ended = subprocess.run(capped, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert ended.returncode == 2
    assert "limit" in ended.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_does_not_wait_for_busy_threads():
    script = (
        "import signal, time, echotrack.cli.commands, echotrack.threads\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "work = lambda seconds: print(flush=True) or time.sleep(seconds)\n"
        "echotrack.cli.commands.app.command('wait')(lambda: echotrack.threads.spread(work, [600, 600]))\n"
        "echotrack.cli.main()"
    )
    command, env = [sys.executable, "-c", script, "wait"], os.environ | {"ECHOTRACK_THREADS": "2"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 130)
        finally:
            process.kill()


def test_an_install_with_nowhere_to_keep_compiled_code_works(tmp_path):
    # A file in the place of each cache folder stops even the superuser.
    package = tmp_path / "echotrack"
    shutil.copytree(Path(et.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [tmp_path, *(path.parent for path in package.rglob("__init__.py"))]:
        (folder / "__pycache__").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "__pycache__"))
    script = (
        "import echotrack as et\n"
        "detector = et.Detector(1e-3, train=2, guard=0, statistic=et.Mean(), clutter=et.Exponential())\n"
        "print(et.__file__, *detector.mask([1.0, 2, 900, 1, 2]).nonzero()[0])"
    )
    env = os.environ | homes | {"PYTHONPATH": str(tmp_path)}
    out = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=True).stdout
    assert out == f"{package / '__init__.py'} 2\n"
    assert not list(tmp_path.rglob("*.nbi"))


def test_inspect_says_what_a_file_holds(echotrack):
    status, out, _ = echotrack("inspect maps.npz")
    assert status == 0
    assert "96" in out


def test_brackets_in_a_name_are_no_wildcard(echotrack):
    Path("boats.csv").rename("run[1].csv")
    Path("run1.csv").touch()
    status, out, _ = echotrack("inspect run[1].csv")
    assert (status, out.splitlines()[0]) == (0, "run[1].csv")
    assert expand(["run[1].*", "r*.csv", "*.tif"]) == ["run[1].csv", "run1.csv", "run[1].csv", "*.tif"]


def test_a_simulated_scene_is_tracked_and_scored(echotrack):
    assert echotrack("simulate -o sim --kind detections")[0] == 0
    assert echotrack("track sim/detections.csv -o out")[0] == 0
    lines = echotrack("evaluate out/tracks.csv sim/truth.csv --cutoff 30")[1].splitlines()
    assert float(next(line for line in lines if "Missed" in line).split()[-1]) < 0.5


def test_a_study_repeats_under_its_seed(echotrack):
    Path("scene.toml").write_text("scans = 15\n[[targets]]\nposition = [0, 100]\nvelocity = [1, 1]\n")
    first, again, other = (echotrack(f"evaluate scene.toml --cutoff 30 --runs 3 --seed {seed}") for seed in (1, 1, 2))
    assert first[0] == 0
    assert first == again != other


def test_the_demo_beats_the_textbook(echotrack):
    status, out, _ = echotrack("demo -o out")
    textbook, ours = (int(line.split()[1].replace(",", "")) for line in out.splitlines() if "Detections" in line)
    assert status == 0
    assert textbook > 3 * ours
    assert pd.read_csv("out/tracks.csv")["track"].nunique() == pd.read_csv("out/truth.csv")["target"].nunique()


def test_tracks_come_out_while_scans_still_go_in():
    header, *rows = two_boats().to_csv(index=False).splitlines(keepends=True)
    command = [sys.executable, "-m", "echotrack", "track", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.writelines([header, *rows[:80]])
        process.stdin.flush()
        early = process.stdout.readline() + process.stdout.readline()
        process.stdin.writelines(rows[80:])
        process.stdin.close()
        tracks = pd.read_csv(io.StringIO(early + process.stdout.read()))
    assert process.returncode == 0
    assert len(tracks.query("time == 29")) == 2


def test_version(echotrack):
    assert echotrack("--version") == (0, f"echotrack {version('echotrack')}\n", [])


def test_importing_and_help_load_nothing_heavy():
    script = (
        "import sys, echotrack, echotrack.cli.commands\n"
        "echotrack.cli.commands.app(['track', '--help'], standalone_mode=False)\n"
        "print(sorted({'numba', 'numpy', 'pandas', 'plotly'} & sys.modules.keys()))"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "Examples" in out
    assert out.splitlines()[-1] == "[]"


def test_closed_standard_input_gets_a_message(echotrack, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    assert echotrack("track -") == (2, "", ["error: standard input: there is no table in it"])
    sys.stdin.close()


def test_ctrl_c_while_the_command_loads_is_quiet():
    script = (
        "import sys, echotrack.cli\n"
        "class Interrupt:\n"
        "    def find_spec(*_): raise KeyboardInterrupt\n"
        "sys.meta_path.insert(0, Interrupt())\n"
        "echotrack.cli.main()"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (process.stderr, process.returncode) == (b"", 130)

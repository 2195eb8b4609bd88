"""Runs every benchmark script on a little generated data, and checks its output apart from the timings."""

import importlib
import io
import re
import runpy
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from device.recognition.model import read_model
from trainer.cli import app
from trainer.ear.backbone import WEIGHTS_FILE
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.ears import View, render_ear
from trainer.synthetic.irises import render_eye
from trainer.synthetic.scenes import create_live_eye_scene

REPOSITORY = Path(__file__).parents[2]
SCRIPT_DIRECTORY = REPOSITORY / "benchmarks"
EAR_MODEL_PATH = REPOSITORY / "device/recognition/ear/starter.model"

render_small_eye = partial(render_eye, size=(240, 210))


def run_script(name, *arguments):
    """Run a script in this process, which has its libraries loaded already, and return its output."""
    path = str(SCRIPT_DIRECTORY / f"{name}.py")
    with (
        patch("sys.argv", [path, *map(str, arguments)]),
        patch("sys.path", [str(SCRIPT_DIRECTORY), *sys.path]),
        redirect_stdout(io.StringIO()) as stdout,
    ):
        runpy.run_path(path, run_name="__main__")
    return stdout.getvalue()


def spawn_script(name, *arguments):
    """Run a script that uses multiprocessing, and so needs its own interpreter, and return its output."""
    command = [sys.executable, SCRIPT_DIRECTORY / f"{name}.py", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout


def parse_rows(output):
    """Split each line into the cells of a table."""
    return [re.split(r" {2,}", line.strip()) for line in output.splitlines()]


def find_rows(output, label):
    """Return the other cells of each row whose first cell is `label`."""
    return [cells for first, *cells in parse_rows(output) if first == label]


def format_error_free_cells(mated_count, non_mated_count):
    """Return FNIR, rank-1, misidentified, FPIR and failures to acquire, as printed if there is no error."""
    return [f"0 of {mated_count} (0.0%)", "100.0%", "0", f"0 of {non_mated_count} (0.0%)", "0"]


@pytest.fixture(autouse=True)
def script_environment(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    if sys.dont_write_bytecode:  # each of some 40 processes would compile its libraries again
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))


@pytest.fixture
def short_directory():
    """A directory for a service's socket, whose path is limited to 108 bytes."""
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


@pytest.fixture(scope="module")
def iris_dataset(tmp_path_factory):
    """12 people with 4 images each."""
    return write_dataset(tmp_path_factory.mktemp("irises") / "eyes", render_small_eye, range(12), 4)


@pytest.fixture(scope="module")
def ear_dataset(tmp_path_factory):
    """6 people with 6 images each: 2 for training, 2 members and 2 impostors."""
    return write_dataset(tmp_path_factory.mktemp("ears"), partial(render_ear, shape=(240, 320)), range(6), 6)


def test_every_script_has_a_smoke_test_and_is_in_run_sh():
    scripts = {path.stem for path in SCRIPT_DIRECTORY.glob("*.py")}
    paths = [Path(__file__), REPOSITORY / "tests/system/test_site_benchmark.py"]  # that one needs a server
    assert set(re.findall(r'_script\(\s*"(\w+)"', "".join(map(Path.read_text, paths)))) == scripts
    assert (
        set(re.findall(r"^run_benchmark (\w+)", (SCRIPT_DIRECTORY / "run.sh").read_text(), re.M)) == scripts
    )


def test_camera_patterns_counts_the_attempts_at_each_door(iris_dataset):
    output = run_script("camera_patterns", iris_dataset, "--identities=6", "--doors=2")
    title, _, *rows = parse_rows(output.strip())
    assert title == ["eyes: 6 identities"]
    assert len(rows) == 12
    # Each of the 3 members has 1 probe, and the 3 impostors have 12.
    assert rows[0] == ["none", "0/12", "0/3", "0/24", "0/2", "0/12", "0/3", "0/24", "0/3", "0, 0", "0/24"]
    assert {(row[1], row[3], row[7]) for row in rows} == {("0/12", "0/24", "0/24")}


def test_camera_patterns_joins_directories_and_excludes_both_eyes_of_tuning_people(iris_dataset, tmp_path):
    for index, identity_directory in enumerate(sorted(iris_dataset.iterdir())):
        person, side = divmod(index, 2)
        link = tmp_path / ("first" if person < 4 else "second") / f"{person:03}-{side + 1}"  # like MMU2's
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(identity_directory)
    output = run_script(
        "camera_patterns",
        f"{tmp_path}/first+{tmp_path}/second",
        "--held-out",
        "--faults=none,haze",
        "--identities=6",
    )
    title, _, *rows = parse_rows(output.strip())
    assert title == ["first+second: 6 identities"]
    # People 1 and 4 are members, and person 2 is the impostor.
    assert [row[:3] for row in rows] == [[fault, "0/8", "0/4"] for fault in ["none", "haze"]]


def test_card_latency_times_each_credential_with_an_idle_and_a_busy_camera():
    _, *rows = parse_rows(spawn_script("card_latency", "--people=3", "--reads=1"))
    assert [row[:2] for row in rows] == [
        [kind, load] for load in ("idle", "busy") for kind in ("card", "guest code")
    ]


@pytest.mark.parametrize(
    ("measurement", "row_count", "last_label"),
    [("pages", 20, "console's peak memory"), ("view", 6, "2304x1296"), ("unlock", 1, "idle")],
)
def test_console_measures_each_row(measurement, row_count, last_label):
    options = ["--people=5", "--count=1", "--rounds=1", "--seconds=0.1", "--conditions=idle"]
    _, *rows = parse_rows(spawn_script("console", measurement, *options))
    assert (len(rows), rows[-1][0]) == (row_count, last_label)


def test_commands_all_succeed(iris_dataset):
    title, _, *rows, service_row = parse_rows(run_script("commands", iris_dataset, "iris"))
    assert title == ["eyes, 48 images"]
    labels = ["export", "score", "evaluate --model", "install", "enrol --from"]
    labels += ["identify, one image", "identify, all"]
    assert [(row[0], row[-1]) for row in rows] == [(label, "0") for label in labels]
    assert service_row[0] == "run, until ready"


def test_ear_accuracy_runs_every_check(ear_dataset, tmp_path):
    names = ["ami", "bu-ear", "awe"]
    for name in names:
        (tmp_path / name).symlink_to(ear_dataset)
    # A real fit takes over 10 s, and tests/trainer/ear covers it.
    with patch("trainer.training.train_model", autospec=True, return_value=read_model(EAR_MODEL_PATH)) as fit:
        output = run_script(
            "ear_accuracy", tmp_path, tmp_path / "models", "--set=bits=2", "--datasets", *names
        )
    # Each dataset's training group is fitted once and cached. A small site fits its members' references.
    image_counts = [{name: len(paths) for name, paths in call.args[0].items()} for call in fit.call_args_list]
    assert image_counts == [
        *[{"synthetic-000": 6, "synthetic-003": 6}] * 3,
        {"synthetic-001": 3, "synthetic-004": 3},
        {"synthetic-001": 2, "synthetic-004": 2},
    ]
    assert {call.args[1].bits for call in fit.call_args_list} == {2}

    sections = output.strip().split("\n\n")
    identification, stages, verification, shroud, masked_ears, cross_dataset, mixed, small_site = sections
    assert find_rows(stages, "ami")[0][-1] == format_error_free_cells(6, 12)[0]
    assert find_rows(mixed, "ami") == [["bu-ear", format_error_free_cells(6, 12)[3]]]
    # Each of the 2 members has 6 images, less 3, 2 or 5 references; the 2 impostors have 12.
    assert parse_rows(identification)[2:] == [
        [name, *format_error_free_cells(mated_count, 12)]
        for name, mated_count in [("ami", 6), ("bu-ear", 8), ("awe", 2)]
    ]
    eer = re.search(r"awe: EER (.+)% over 60 mated and 216 non-mated comparisons", verification)[1]
    assert float(eer) < 10
    assert find_rows(shroud, "bu-ear, through the shroud") == [format_error_free_cells(8, 12)]
    assert [find_rows(masked_ears, kind)[0][-1] for kind in ("painted out", "replaced")] == ["0", "0"]
    assert find_rows(masked_ears, "replaced")[0][1] != "0"
    assert len(parse_rows(cross_dataset)[2:]) == 2 * 2 * 3
    # Every impostor tries each gallery.
    assert ["ami", "bu-ear", "all", *format_error_free_cells(8, 12)] in parse_rows(cross_dataset)
    assert ["ami", "bu-ear", "1", *format_error_free_cells(8, 24)] in parse_rows(cross_dataset)
    assert find_rows(small_site, "2 members of ami") == [format_error_free_cells(6, 12)]


def test_ear_normalisation_fits_each_coefficient(tmp_path):
    for name, first_identity in [("ami", 0), ("awe", 18)]:
        identities = range(first_identity, first_identity + 18)
        # Only every third person is a tuning person, so the others need no ear.
        write_dataset(tmp_path / name, lambda identity, shot: np.zeros((8, 8), np.uint8), identities, 2)
        write_dataset(tmp_path / name, partial(render_ear, shape=(240, 320)), identities[::3], 2)
    with patch("trainer.recipes.ear.fit_matcher", return_value=read_model(EAR_MODEL_PATH).matcher) as fit:
        output = run_script("ear_normalisation", tmp_path, "--set=backbone=none")
    assert [len(call.args[0]) for call in fit.call_args_list] == [8] * 3
    assert find_rows(output, "ami")[0][0] == "awe"
    for name in ("GROWTH_PER_VIEW", "HOME_SHIFT", "GROWTH_PER_SHIFT"):
        assert np.isfinite(float(find_rows(output, name)[0][0]))


def test_ear_speed_times_every_probe(ear_dataset, tiny_backbone, tmp_path):
    weights = load_file(Path(tiny_backbone, WEIGHTS_FILE))
    # The script runs four stages, and the tiny backbone has two. The others repeat its last layer.
    for name, array in list(weights.items()):
        if match := re.fullmatch(r"layer2\.0\.(conv|bn)2\.(\w+)", name):
            kind, parameter = match.groups()
            weights |= {f"layer{stage}.0.{kind}{n}.{parameter}": array for stage in (3, 4) for n in (1, 2)}
    save_file(weights, tmp_path / WEIGHTS_FILE)
    title, _, *rows = parse_rows(run_script("ear_speed", EAR_MODEL_PATH, ear_dataset, "--backbone", tmp_path))
    assert title == ["6 templates"]
    assert [row[:2] for row in rows] == [["ResNet-18", "8"], ["impostor", "2"], ["member", "6"]]


def test_export_scaling_exports_each_recipe(tmp_path):
    title, _, *rows = parse_rows(run_script("export_scaling", tmp_path, "--people=8"))
    assert title == ["generating 80 synthetic images"]
    assert [row[:2] for row in rows] == [["default", "80"], ["kpca-distance", "80"]]
    assert len(list(tmp_path.glob("80/*/*.png"))) == 80


def test_iris_accuracy_counts_errors_and_draws_the_det_curve(tmp_path):
    dataset = write_dataset(tmp_path / "eyes", render_small_eye, range(24), 4)
    cv2.imwrite(dataset / "synthetic-001/03.png", 0 * render_small_eye(1, 3))  # a member's only probe
    output = run_script("iris_accuracy", dataset, "--plot", tmp_path / "det.svg")
    assert "eyes: 95 of 96 images acquired" in output
    for label in ["model trained on a third of the people", "all pairs, with a model fitted on eyes"]:
        assert re.search(f"^{label}: (not )?the starter$", output, re.M)
    # Person 1 is a member of the trained model's gallery, and an impostor at the starter's.
    assert find_rows(output, "trained") == [["1 of 8 (12.5%)", "87.5%", "0", "0 of 32 (0.0%)", "1"]]
    assert find_rows(output, "starter") == [["0 of 12 (0.0%)", "100.0%", "0", "0 of 48 (0.0%)", "1"]]
    assert "FNMR at FMR = 0.0001, all people: 3 of 144" in output
    assert "FNMR at FMR = 0.0001, held-out people: 3 of 96" in output
    false_match_counts = list(map(int, re.findall(r"FMR at a target of .+: (\d+) of 4,416", output)))
    assert len(false_match_counts) == 3
    assert 44 >= false_match_counts[0] >= false_match_counts[1] >= false_match_counts[2]
    assert "full scan: 0 of 23" in output
    assert "partial scan, as of a large gallery: 0 of 23" in output
    chart = (tmp_path / "det.svg").read_text()
    for label in ["false match rate (FMR)", "false non-match rate (FNMR)", "eyes, 144 mated pairs"]:
        assert label in chart


def test_iris_speed_times_each_workload_and_the_peer(iris_dataset, tmp_path):
    peer = f"test -d {{out}} && ls {{images}} | wc -l >> {tmp_path / 'image-counts'}"
    output = run_script(
        "iris_speed", iris_dataset, "--peer", peer, "--people=4", "--templates=300", "--rounds=1"
    )
    for group in ["members", "impostors"]:
        assert re.search(f"file to decision, 4 people, 4 images of {group}: .+ times as long", output)
        for fault in ["flicker", "smudge"]:
            assert re.search(rf"{fault}, \d+ templates, {group} \(\d of 4 acquired\)", output)
    assert "the slowest kind: " in output
    assert "peer, file to template" in output
    assert (tmp_path / "image-counts").read_text().split() == ["8", "1"]
    for label in [
        "frame to decision, 4 templates",
        "in a 640x480 frame",
        "in a 4608x2592 frame",
        "no eye in a 640x480 frame",
        "no eye, but many pupil candidates",
        "no eye, but clutter",
        "300 templates, padded with random ones",
        "add and remove one of them",
        "preselection alone",
    ]:
        assert len(find_rows(output, label)) == 1, label
    assert "faiss" in output  # its time, or how to install it


def test_osdp_bus_times_replies_with_and_without_other_readers():
    rows = parse_rows(spawn_script("osdp_bus", "--seconds=1", "--baud-rates=38400"))[3:]
    assert [row[0] for row in rows] == [f"38400 baud, {count} other readers" for count in (0, 7)]
    assert all(int(row[2]) > 0 for row in rows)


def test_pad_grants_only_eyes_with_a_pupil_reflex(iris_dataset):
    _, *rows = parse_rows(run_script("pad", "eyes", iris_dataset, "--people=1"))
    grants = {(label, rate): granted for label, rate, granted, *_ in rows if "video" not in label}
    assert len(grants) == 20
    assert grants == {key: "1 of 1" if key[0].startswith("live") else "0 of 1" for key in grants}


def test_pad_passes_a_recording_only_with_its_own_light(tmp_path):
    scene = create_live_eye_scene(1)
    (tmp_path / "recording").mkdir()
    for index in range(66):
        frame = scene({"light"} if index >= 46 else set(), index / 9)
        cv2.imwrite(tmp_path / "recording" / f"{index:02}.bmp", cv2.add(frame, 3 * (index >= 46)))
    _, *rows = parse_rows(run_script("pad", "recordings", tmp_path))
    assert [row[-1] for row in rows] == ["5 of 5", "0 of 5", "0 of 5", "0 of 150"]


def test_pad_grants_only_ears_with_relief():
    _, *rows = parse_rows(run_script("pad", "ears", EAR_MODEL_PATH, "--people=2"))
    assert [(row[2], row[4]) for row in rows] == [("2 of 2", "-"), *[("0 of 2", "2 pad_no_relief")] * 2]


def test_tracking_times_both_frame_sizes(iris_dataset):
    _, *rows = parse_rows(run_script("tracking", "cost", iris_dataset, "--people=2"))
    assert [row[0] for row in rows] == ["640x480", "2304x1296"]


def test_tracking_counts_errors_for_each_movement(iris_dataset):
    _, *rows = parse_rows(run_script("tracking", "patterns", iris_dataset, "--people=2", "--faults=none"))
    assert rows == [["none", movement, "0 of 2", "0 of 2"] for movement in ["0", "0.08", "0.2"]]


def test_pad_acquires_no_sample_from_clutter():
    assert run_script("pad", "clutter", "--frames=10") == "0 of 10 frames with no eye or ear gave a sample\n"


def test_planted_faults_are_detected(iris_dataset):
    output = run_script("planted_faults", iris_dataset, "iris")
    assert "suspects with no fault injected: 0" in output
    for kind in ["duplicate identity", "mislabelled image", "image of an unknown person"]:
        [[detections]] = find_rows(output, kind)
        assert 15 <= int(detections.removesuffix(" of 20")) <= 20


def test_membership_commands_all_succeed():
    output = run_script("membership", "--small=2", "--large=3", "--runs=1")
    commands, waits = (parse_rows(table)[1:] for table in output.strip().split("\n\n"))
    assert [row[4] for row in commands] == ["0"] * 10
    assert [row[0] for row in waits] == ["to read", "to write"]


def test_roster_commands_all_succeed(tmp_path):
    title, _, *rows = parse_rows(spawn_script("roster", tmp_path, "--people=3", "--templates=40", "--runs=1"))
    assert title == ["generating 9 synthetic images"]
    assert [row[-1] for row in rows] == ["0"] * 19
    assert {"enrol --from, 3 people", "merge", "identify, 40 templates"} <= {row[0] for row in rows}


def test_roster_scaling_times_each_command_at_both_sizes(tmp_path):
    rows = parse_rows(spawn_script("roster_scaling", tmp_path, "times", "--small=1", "--large=2"))[3:]
    # Each door also has the member.
    assert [(row[0], row[4], row[5]) for row in rows] == [
        (f"{name}, {person_count} people", "0", str(person_count + 1))
        for name, person_count in product(["enrol", "install", "restore", "merge"], [1, 2])
    ]


def test_roster_scaling_grants_the_member_during_and_after_a_command(short_directory):
    output = spawn_script("roster_scaling", short_directory, "door", "--large=2", "--commands=restore")
    [[*_, exit_code, person_count, grants, denials, faults, _, _]] = find_rows(output, "restore, 2 people")
    assert (exit_code, person_count, denials, faults) == ("0", "3", "0", "0")
    assert int(grants) >= 2


def test_service_waits_under_each_policy_and_frame_size(short_directory):
    options = ["--people=2", "--seconds=0.1", "--ear-model", EAR_MODEL_PATH]
    title, _, *rows = parse_rows(run_script("service", short_directory, "waiting", *options))
    assert title == ["2 people enrolled"]
    expected = product(["iris", "either"], ["640x480", "2304x1296"], ["static", "always changing"])
    assert [tuple(row[:3]) for row in rows] == list(expected)
    assert all(20 < int(row[-1].removesuffix(" MB")) < 2000 for row in rows)


def test_service_grants_and_denies_until_the_last_presentation(short_directory):
    output = spawn_script("service", short_directory, "endurance", "--people=2", "--presentations=20")
    reports = re.findall(r"(\d+) presentations: [\d.]+ MB, (\d+) granted, (\d+) denied, (\d+) fault", output)
    assert [int(report[0]) for report in reports] == list(range(2, 21, 2))
    assert reports[-1] == ("20", "10", "10", "0")


@pytest.fixture
def trainer_commands(monkeypatch):
    """Replaces each trainer process by a parse of its arguments, and lists the subcommands."""
    commands = []

    def parse_command(command, environment=None):
        name, *arguments = map(str, command[len(processes.TRAINER_COMMAND) :])
        app.commands[name].make_context(name, arguments)
        commands.append(name)
        return processes.ProcessUsage(len(commands), len(commands), 100, 0, "")

    monkeypatch.syspath_prepend(SCRIPT_DIRECTORY)
    processes = importlib.import_module("harness.processes")
    monkeypatch.setattr(processes, "measure_command", parse_command)
    return commands


def test_trainer_scaling_times_each_command_at_both_sizes(trainer_commands, tmp_path):
    output = run_script("trainer_scaling", tmp_path, "--people", 1, 2)
    assert trainer_commands == ["export", "score", *["evaluate"] * 3] * 4
    assert find_rows(output, "iris")[0][:4] == ["export", "1.0 s", "6.0 s", "6.0x"]
    assert len(find_rows(output, "ear")) == 5
    assert len(list(tmp_path.glob("*/*/*.png"))) == 30


def test_trainer_speed_compares_two_checkouts(trainer_commands, tmp_path):
    output = run_script("trainer_speed", tmp_path, "--baseline", REPOSITORY)
    assert trainer_commands == ["score", "score", "evaluate", "evaluate"]
    assert find_rows(output, "score")[-1] == ["speed-up", "2.00x", "2.00x"]


def test_two_d_pca_compares_three_fits_and_ranks_every_image(tmp_path):
    def render_cropped_ear(identity, shot):
        return render_ear(identity, view=View(height_fraction=0.95, tilt_degrees=shot / 4), shape=(96, 60))

    header, *rows, summary = parse_rows(
        run_script("two_d_pca", write_dataset(tmp_path, render_cropped_ear, range(4), 3))
    )
    assert header[0] == "fit on 12 images"
    assert [row[0] for row in rows] == ["Earis's 2D-PCA", "Earis's PCA", "scikit-learn's full PCA"]
    assert summary == ["leave-one-out rank-1: 12 of 12 (100.0%)"]

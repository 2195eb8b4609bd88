"""Generated eyes, variants of the starter model, and the `device` command run in this process."""

import dataclasses
import io
import json
import sqlite3
import time
from collections import Counter
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import cv2
import onnx
from msgspec.structs import replace

from device.cli import main
from device.domain.modality import Modality, Side
from device.domain.time import get_utc_time
from device.operations.enrolment import EnrolmentOptions, enrol_samples
from device.operations.gallery_cache import GalleryCache, read_samples
from device.operations.retention import DAY_SECONDS, add_running_time, expire_people
from device.recognition.model import STARTER_PATHS, PackedPerson, read_model
from device.recognition.recogniser import Recogniser
from device.storage.roster import Roster
from trainer.synthetic.irises import render_eye

ADA, BOB, CY, IMPOSTOR = 1, 2, 3, 9  # identities of generated eyes
ADA_RIGHT = 11  # where Ada has both sides, ADA is her left eye
PASSPHRASE = "correct horse battery staple"
EAR_IMAGE_PATH = Path(__file__).parent / "compatibility/formats/1/synthetic-ear-maps.png"
STATE_FILE_NAMES = ["roster.db", "roster.key", "roster.marker", "roster.reserve"]

get_eye_image = cache(render_eye)


@cache
def get_starter_recogniser():
    return Recogniser(read_model(STARTER_PATHS[Modality.IRIS]))


@cache
def get_iris_samples(identity, shots=(0, 1, 2)):
    preprocessor = get_starter_recogniser().preprocessor
    return [preprocessor.preprocess_frame(get_eye_image(identity, shot)) for shot in shots]


@cache
def build_negated_model():
    """Return the starter with its projection negated: equally accurate, but with different templates."""
    model = get_starter_recogniser().model
    graph = onnx.load_from_string(model.matcher.graphs["projection"])
    output = graph.graph.output[0]
    graph.graph.node.append(onnx.helper.make_node("Neg", [output.name], ["negated"]))
    output.name = "negated"
    graphs = model.matcher.graphs | {"projection": graph.SerializeToString()}
    return replace(model, recipe="negated", matcher=replace(model.matcher, graphs=graphs))


def build_fake_ear_model():
    """Return an iris model labelled as an ear model; storage does not distinguish them."""
    return replace(build_negated_model(), modality="ear")


def build_packed_model(**identities):
    encode_sample = Recogniser(build_negated_model()).encode_sample
    people = []
    for name, identity in identities.items():
        samples = get_iris_samples(identity)
        stored_samples = tuple(sample.to_bytes() for sample in samples)
        people.append(PackedPerson(name, stored_samples, tuple(map(encode_sample, samples))))
    return replace(build_negated_model(), people=tuple(people))


def build_two_sided_model(name, left_identity, right_identity):
    """Pack one person as `trainer export --enrol` packs `name/left` and `name/right`."""
    encode_sample = Recogniser(build_negated_model()).encode_sample
    people = []
    for side, identity in zip(Side, (left_identity, right_identity), strict=True):
        samples = [dataclasses.replace(sample, side=side) for sample in get_iris_samples(identity)]
        stored_samples = tuple(sample.to_bytes() for sample in samples)
        people.append(
            PackedPerson(f"{name}-{side}", stored_samples, tuple(map(encode_sample, samples)), side)
        )
    return replace(build_negated_model(), people=tuple(people))


def enrol_identity(roster, name, identity, shots=(0, 1, 2)):
    samples = {Modality.IRIS: get_iris_samples(identity, shots)}
    return enrol_samples(GalleryCache(roster), name, samples, EnrolmentOptions()).person


def run_retention(roster, start_day, end_day=None, *, date_offset_days=0):
    """Enforce retention twice a day, as a service that runs between these days from now would."""
    for half_day in range(2 * start_day, 2 * (end_day or start_day) + 1):
        add_running_time(roster, DAY_SECONDS / 2 * (half_day > 2 * start_day))
        expire_people(roster, get_utc_time() + timedelta(half_day / 2 + date_offset_days))


def save_eye(path, identity, shot):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, get_eye_image(identity, shot))[1])
    return path


def execute_sql(state_directory, statement, *values):
    with closing(sqlite3.connect(state_directory / "roster.db")) as connection, connection:
        return connection.execute(statement, values).fetchall()


def read_all_bytes(directory):
    contents = []
    for path in filter(Path.is_file, directory.rglob("*")):
        with suppress(FileNotFoundError):  # such as the journal of a running service
            contents.append(path.read_bytes())
    return b"".join(contents)


def wait_until(condition, timeout_seconds=90):
    """Poll a condition that another thread or process makes true, and return its first truthy value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition is still false after {timeout_seconds} s"
        time.sleep(0.01)
    return value


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


class DeviceCli:
    """Runs `device --state DIRECTORY/state ...`. An exception that `main` does not handle fails the test."""

    def __init__(self, directory: Path):
        directory.mkdir(exist_ok=True)
        self.directory, self.state_directory = directory, directory / "state"
        (directory / "passphrase").write_text(f"{PASSPHRASE}\n")
        self.passphrase_option = f"--passphrase-file={directory / 'passphrase'}"

    def run_command(self, *arguments):
        stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
        argv = ["device", "--state", str(self.state_directory), *map(str, arguments)]
        with patch("sys.argv", argv), redirect_stdout(stdout), redirect_stderr(stderr):
            try:
                main()
            except SystemExit as exit:
                code = exit.code
        stdout.seek(0)
        if isinstance(code, str):
            return CommandResult(1, stdout.read(), stderr.getvalue() + code)
        return CommandResult(code, stdout.read(), stderr.getvalue())

    def __call__(self, *arguments):
        """Run a command that must succeed, and return its standard output."""
        result = self.run_command(*arguments)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def expect_failure(self, *arguments):
        """Run a command that must fail, and return its standard error."""
        result = self.run_command(*arguments)
        assert result.exit_code != 0, result.stdout
        return result.stderr

    def write_images(self, identity, shots=(0, 1, 2)):
        return [save_eye(self.directory / f"{identity}-{shot}.bmp", identity, shot) for shot in shots]

    def enrol_people(self, **identities):
        for name, identity in identities.items():
            self("enrol", name, *self.write_images(identity))

    def install_model(self, model):
        (self.directory / "new.model").write_bytes(model.to_bytes())
        return self.run_command("install", self.directory / "new.model")

    def identify_eye(self, identity, *options):
        return json.loads(self("identify", "--json", *options, *self.write_images(identity, [3])))

    def get_granted_name(self, identity):
        return self.identify_eye(identity)["person"]

    def count_sides(self, name, modality=Modality.IRIS):
        """Return the number of stored samples of each side."""
        with Roster(self.state_directory, create=False) as roster:
            samples = read_samples(roster, modality, roster.get_person(name).id)
        return Counter(sample.side for sample in samples)

    def list_people(self):
        return {person["name"]: person for person in map(json.loads, self("list", "--json").splitlines())}

"""Doors under the fake recogniser, for tests of merging and restoring that need many quick commands."""

import cv2

from device.domain.modality import Modality
from device.recognition import components
from device.storage.roster import Roster
from tests import fake_recogniser
from tests.support import DeviceCli


def register_fake_recogniser(monkeypatch):
    monkeypatch.setitem(components.PREPROCESSORS, "fake", "tests.fake_recogniser:FakePreprocessor")
    monkeypatch.setitem(components.MATCHERS, "fake", "tests.fake_recogniser:FakeMatcher")


def render_frame(identity):
    return fake_recogniser.create_scene(iris=identity, ear=identity)(set(), 0)


class FakeDeviceCli(DeviceCli):
    """A door with the fake iris model. Call `register_fake_recogniser` first."""

    def __init__(self, directory, *, has_model=True):
        super().__init__(directory)
        if has_model:
            assert self.install_model(fake_recogniser.build_model(Modality.IRIS)).exit_code == 0

    def write_images(self, identity, shots=None):
        path = self.directory / f"{identity}.png"
        path.write_bytes(cv2.imencode(".png", render_frame(identity))[1])
        return [path]

    def read_identities(self, name):
        with Roster(self.state_directory, create=False) as roster:
            return {identity for identity, _ in fake_recogniser.read_identities(roster, name)}


def export_people(door, *names):
    path = door.directory / f"{len(list(door.directory.iterdir()))}.earis"
    door("export", *names, "--out", path, door.passphrase_option)
    return path


def merge_file(door, path):
    return door.run_command("merge", path, door.passphrase_option)


def merge_door(door, source):
    return merge_file(door, export_people(source, "--all"))


def write_backup(door):
    path = door.directory / f"{len(list(door.directory.iterdir()))}.backup"
    door("backup", path, door.passphrase_option)
    return path


def restore_backup(door, path, *options):
    return door.run_command("restore", path, door.passphrase_option, *options)

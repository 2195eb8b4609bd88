import shutil

import pytest

from tests.system.broker import Broker
from tests.system.container import boot_fake_pi
from tests.system.door import RunningDoor
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.irises import render_eye


@pytest.fixture(scope="session")
def eyes(tmp_path_factory):
    """Generated images: some to enrol a member from, others of that member, and an impostor's."""
    member, impostor = sorted(write_dataset(tmp_path_factory.mktemp("eyes"), render_eye, [1, 2], 6).iterdir())
    shots = sorted(member.iterdir())
    return {"enrolment": shots[:3], "member": shots[3:], "impostor": sorted(impostor.iterdir())}


@pytest.fixture(scope="module")
def container(tmp_path_factory, eyes):
    with boot_fake_pi(tmp_path_factory.mktemp("container")) as container:
        for name, images in eyes.items():
            container.get_path(f"/root/{name}").mkdir()
            for image in images:
                shutil.copy(image, container.get_path(f"/root/{name}"))
        container.run_shell("mkdir --mode=755 /srv/camera")
        yield container


@pytest.fixture
def door(tmp_path, eyes):
    door = RunningDoor(tmp_path, eyes)
    door.run_device("enrol", "Alice", *eyes["enrolment"])
    yield door
    door.stop_service("kill")
    print(door.read_journal())


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path / "broker")
    broker.start_server()
    yield broker
    broker.kill_server()

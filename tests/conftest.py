from contextlib import ExitStack, closing

import pytest

from device.api import Earis
from device.domain.modality import Modality
from device.operations.enrolment import EnrolmentOptions, enrol_samples
from device.operations.gallery_cache import GalleryCache
from device.operations.template_encoder import TemplateEncoder, activate_model
from device.readers.camera import relief_check
from device.recognition.model import STARTER_PATHS, read_model
from device.service.simulation import Simulation
from device.storage.roster import Roster
from tests import fake_recogniser
from tests.backbone import write_backbone
from tests.door_support import create_config
from tests.fake_doors import register_fake_recogniser
from tests.support import ADA, BOB, enrol_identity


@pytest.fixture
def state_directory(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def roster(state_directory):
    with Roster(state_directory) as roster:
        yield roster


@pytest.fixture
def earis(state_directory):
    with Earis(state_directory) as earis:
        yield earis


@pytest.fixture
def enrolled_roster(roster):
    """Ada and Bob, with generated irises under the starter model."""
    enrol_identity(roster, "Ada", ADA)
    enrol_identity(roster, "Bob", BOB)
    return roster


@pytest.fixture
def fake_roster(roster, monkeypatch):
    """Ada (identity 1, the administrator) and Bo (identity 2), under the fake recogniser's models."""
    register_fake_recogniser(monkeypatch)
    monkeypatch.setattr(relief_check, "has_relief", fake_recogniser.has_relief)
    for modality in Modality:
        activate_model(roster, TemplateEncoder(fake_recogniser.build_model(modality).to_bytes()))
    galleries = GalleryCache(roster)
    for identity, name in enumerate(["Ada", "Bo"], start=1):
        frame = fake_recogniser.create_scene(iris=identity, ear=identity)(set(), 0)
        samples = {
            each: [galleries.get_recogniser(each).preprocessor.preprocess_frame(frame)] for each in Modality
        }
        enrol_samples(galleries, name, samples, EnrolmentOptions())
    return roster


@pytest.fixture
def start_door(state_directory):
    """A function that starts a simulated door, with its keyword arguments as config tables."""
    with ExitStack() as stack:
        yield lambda seed=0, **tables: stack.enter_context(
            closing(Simulation(create_config(**tables), state_directory, seed=seed))
        )


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """A value for the ear recipe's `backbone` parameter that needs no download."""
    return str(write_backbone(tmp_path_factory.mktemp("backbone")))


@pytest.fixture(scope="session")
def ear_model():
    return read_model(STARTER_PATHS[Modality.EAR])

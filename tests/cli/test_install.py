from msgspec.structs import replace

from device.domain.errors import ModelError
from device.domain.modality import Modality
from device.recognition.model import STARTER_PATHS
from device.storage.roster import Roster
from tests.support import ADA, BOB, CY, IMPOSTOR, build_negated_model, build_packed_model, get_iris_samples


def read_templates(device):
    with Roster(device.state_directory) as roster:
        return dict(roster.references.iter_templates("iris"))


def test_install_re_encodes_everyone_and_rollback_reverts(enrolled_device):
    before = read_templates(enrolled_device)
    assert "re-encoded 2 people" in enrolled_device.install_model(build_negated_model()).stdout
    assert read_templates(enrolled_device) != before
    assert [enrolled_device.get_granted_name(identity) for identity in (ADA, BOB, IMPOSTOR)] == [
        "Ada",
        "Bob",
        None,
    ]
    enrolled_device.install_model(
        build_negated_model()
    )  # a second time, which must not displace the previous model
    enrolled_device("rollback")
    assert read_templates(enrolled_device) == before


def test_rollback_keeps_later_enrolments_and_removals(enrolled_device):
    enrolled_device.install_model(build_negated_model())
    enrolled_device.enrol_people(Cy=CY)
    enrolled_device("remove", "Bob")
    enrolled_device("rollback")
    assert [enrolled_device.get_granted_name(identity) for identity in (ADA, BOB, CY)] == ["Ada", None, "Cy"]


def test_rollback_needs_an_earlier_model(enrolled_device):
    assert "no earlier iris model" in enrolled_device.expect_failure("rollback")


def test_model_that_fails_to_load_changes_nothing(enrolled_device):
    before = (enrolled_device.state_directory / "roster.db").read_bytes()
    graphs = dict.fromkeys(build_negated_model().matcher.graphs, b"not a graph")
    result = enrolled_device.install_model(
        replace(build_negated_model(), matcher=replace(build_negated_model().matcher, graphs=graphs))
    )
    assert "onnxruntime cannot load" in result.stderr
    assert (enrolled_device.state_directory / "roster.db").read_bytes() == before


def test_failure_during_install_keeps_the_old_model_active(enrolled_device, monkeypatch):
    def raise_model_error(*_):
        raise ModelError("failed after everyone was re-encoded")

    before = read_templates(enrolled_device)
    monkeypatch.setattr("device.operations.template_encoder.describe_model", raise_model_error)
    assert enrolled_device.install_model(build_negated_model()).exit_code == 1
    assert read_templates(enrolled_device) == before
    assert enrolled_device.get_granted_name(ADA) == "Ada"


def test_packed_people_are_enrolled_and_stripped_from_the_stored_model(device):
    device.install_model(build_packed_model(Ada=ADA, Bob=BOB))
    assert (device.get_granted_name(ADA), device.get_granted_name(BOB)) == ("Ada", "Bob")
    with Roster(device.state_directory) as roster:
        stored = roster.models.read_content(roster.models.list_models("iris")[0])
    assert get_iris_samples(ADA)[0].to_bytes() not in stored


def test_reinstall_keeps_removals_renames_and_suspensions(device):
    device.install_model(build_packed_model(Ada=ADA, Bob=BOB))
    device("remove", "Bob")
    device("rename", "Ada", "Countess")
    device("change", "Countess", "--suspend")
    assert "left out Bob: removed" in device.install_model(build_packed_model(Ada=ADA, Bob=BOB)).stderr
    assert list(device.list_people()) == ["Countess"]
    assert (device.get_granted_name(ADA), device.get_granted_name(BOB)) == (None, None)


def test_changed_starter_re_encodes_in_memory_on_a_read_and_on_disk_at_the_next_enrolment(
    enrolled_device, monkeypatch, tmp_path
):
    roster_path = enrolled_device.state_directory / "roster.db"
    original_bytes, original_templates = roster_path.read_bytes(), read_templates(enrolled_device)
    (tmp_path / "starter.model").write_bytes(build_negated_model().to_bytes())
    monkeypatch.setitem(STARTER_PATHS, Modality.IRIS, tmp_path / "starter.model")

    assert [enrolled_device.get_granted_name(each) for each in (ADA, IMPOSTOR)] == ["Ada", None]
    assert roster_path.read_bytes() == original_bytes

    enrolled_device.enrol_people(Cy=CY)
    templates = read_templates(enrolled_device)
    assert all(templates[person_id] != original for person_id, original in original_templates.items())
    names = [enrolled_device.get_granted_name(each) for each in (ADA, BOB, CY, IMPOSTOR)]
    assert names == ["Ada", "Bob", "Cy", None]

import re

from tests.support import ADA, save_eye


def test_bench_reports_each_step(enrolled_device, tmp_path):
    result = enrolled_device.run_command("bench", save_eye(tmp_path / "ada.png", ADA, 5), "--rounds", 2)

    assert "1 images against 6 templates" in result.stdout
    steps = re.findall(r"^([a-z ]+?) +[\d.]+ ms +[\d.]+ ms$", result.stdout, re.MULTILINE)
    assert steps == ["whole decision", "read the file", "locate and normalise", "project and match"]


def test_bench_needs_an_enrolled_person(enrolled_device, tmp_path):
    for name in ("Ada", "Bob"):
        enrolled_device.run_command("remove", name)
    assert (
        "nobody's iris is enrolled"
        in enrolled_device.run_command("bench", save_eye(tmp_path / "ada.png", ADA, 5)).stderr
    )

"""A name or a card belongs to one person."""

import pytest

from tests.support import BOB, CY


def test_card_is_refused_until_its_holder_gives_it_up(enrolled_device):
    enrolled_device("change", "Ada", "--card", "1:2")
    for card in ("1:2", "65538"):
        assert "Ada has the card 1:2" in enrolled_device.expect_failure("change", "Bob", "--card", card)
    enrolled_device("change", "Ada", "--card", "none")
    enrolled_device("change", "Bob", "--card", "1:2")
    enrolled_device("remove", "Bob")
    enrolled_device("change", "Ada", "--card", "1:2")


def test_names_that_look_alike_are_one_name(enrolled_device):
    enrolled_device("rename", "Ada", "Zoë O'Neil")
    for name in [
        "Zoë O\u2019Neil",
        "Zoë O\u02bcNeil",
        "Zoë O`Neil",
        "Zoë\xa0O'Neil",
        "Zoë  o'neil",
        "Zoe\u0308 O'Neil",
        "Zoe\u200d\u0308 O'Ne\xadil\u200b",
        "\ufeffZoë O'Neil\u200e",
    ]:
        assert "already named Zoë O'Neil" in enrolled_device.expect_failure("rename", "Bob", name)
        assert enrolled_device("change", name, "--resume").startswith("Zoë O'Neil:")
    error = enrolled_device.expect_failure("enrol", "Zoë O\u2019Neil", *enrolled_device.write_images(CY))
    assert "that name is enrolled with a different iris" in error


def test_invisible_name_is_rejected(enrolled_device):
    assert "no visible character" in enrolled_device.expect_failure("rename", "Bob", "\u200b\u3164")


@pytest.mark.parametrize("name", ["a.png", "photos/A.JPG"])
def test_image_is_not_taken_for_a_name(device, name):
    assert "the name comes first" in device.expect_failure("enrol", name, *device.write_images(BOB))
    assert device.list_people() == {}

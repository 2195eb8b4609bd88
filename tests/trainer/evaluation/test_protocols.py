from collections import Counter
from pathlib import Path

import pytest

from device.domain.errors import EarisError
from device.recognition.dataset import get_person_name
from trainer.evaluation.protocols import parse_protocol


def build_dataset(**image_counts):
    return {name: [Path(f"{name}{n}") for n in range(count)] for name, count in image_counts.items()}


def list_images(dataset):
    return [str(path) for paths in dataset.values() for path in paths]


def build_folds(protocol, dataset):
    return parse_protocol(protocol).build_folds(dataset)


UNBALANCED = build_dataset(a=4, b=3, c=1, d=5, e=3, f=4)


@pytest.mark.parametrize("protocol", ["first=2", "last=1", "leave=1", "leave=2", "door=2"])
def test_probes_are_disjoint_from_training_and_references(protocol):
    for fold in build_folds(protocol, UNBALANCED):
        assert fold.probes
        assert not set(list_images(fold.probes)) & {
            *list_images(fold.training),
            *list_images(fold.references),
        }


@pytest.mark.parametrize(("protocol", "expected_probes"), [("first=2", "a2 a3 b2"), ("last=1", "a3 b2")])
def test_single_fold_protocol_selects_probes(protocol, expected_probes):
    (fold,) = build_folds(protocol, build_dataset(a=4, b=3, c=1))
    assert list_images(fold.probes) == expected_probes.split()
    assert "c0" in list_images(fold.references)


def test_leave_out_tests_each_combination_once():
    folds = build_folds("leave=2", UNBALANCED)
    combinations = Counter(tuple(paths) for fold in folds for paths in fold.probes.values())
    assert set(combinations.values()) == {1}
    assert Counter(paths[0].name[0] for paths in combinations) == {"a": 6, "b": 3, "d": 10, "e": 3, "f": 6}


def test_open_set_gives_each_person_each_role_once_with_both_eyes():
    dataset = build_dataset(**{f"{person}-{side}": 3 for person in "abcdefg" for side in "LR"})
    roles = [
        [
            set(map(get_person_name, names))
            for names in (fold.training, fold.references, fold.probes.keys() - fold.references)
        ]
        for fold in build_folds("door=2", dataset)
    ]
    for groups in [*roles, *zip(*roles, strict=True)]:
        assert sorted(person for group in groups for person in group) == list("abcdefg")


@pytest.mark.parametrize(
    ("protocol", "dataset", "message"),
    [
        ("leave", UNBALANCED, "leave=N"),
        ("first=0", UNBALANCED, "N from 1"),
        ("first=5", UNBALANCED, "over 5 images each"),
        ("leave=10", build_dataset(a=20, b=20), "184,756 folds"),
        ("door=1", build_dataset(a=3, b=3), "try --protocol first=1"),
    ],
)
def test_invalid_protocol_is_rejected_with_reason(protocol, dataset, message):
    with pytest.raises(EarisError, match=message):
        build_folds(protocol, dataset)

import pytest

from device.site.membership import (
    Authority,
    Member,
    Membership,
    derive_public_key,
    generate_key,
    has_valid_signature,
    is_successor,
    merge_memberships,
    open_membership,
    sign_membership,
)

AUTHORITY = Authority(generate_key(), generate_key())
PRIVATE_KEYS = {name: generate_key() for name in ("front", "back", "lab")}
SITE = Membership(
    generate_key(), {derive_public_key(key): Member(name, "") for name, key in PRIVATE_KEYS.items()}
)


def evict_door(membership, name):
    return merge_memberships([membership], {derive_public_key(PRIVATE_KEYS[name]): Member(name, "", True)})


def test_record_opens_only_for_members_and_shows_no_name():
    evicted = evict_door(SITE, "lab")
    record = sign_membership(evicted, AUTHORITY)
    assert evicted.site_key != SITE.site_key and b"front" not in record
    assert [open_membership(record, key) for key in PRIVATE_KEYS.values()] == [evicted, evicted, None]


@pytest.mark.parametrize("index", [0, 70, -1])
def test_altered_record_or_another_authority_is_rejected(index):
    record = bytearray(sign_membership(SITE, AUTHORITY))
    assert has_valid_signature(bytes(record), AUTHORITY.verifying_key)
    assert not has_valid_signature(bytes(record), Authority(generate_key(), b"").verifying_key)
    record[index] ^= 1
    assert not has_valid_signature(bytes(record), AUTHORITY.verifying_key)


def test_concurrent_evictions_replace_neither_and_merge_under_a_third_key():
    first, second = evict_door(SITE, "lab"), evict_door(SITE, "back")
    merged = merge_memberships([first, second, SITE], {})
    records = [sign_membership(each, AUTHORITY) for each in (SITE, first, second, merged)]
    successors = [[is_successor(new, old) for old in records] for new in records]
    assert successors == [[0, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0]]
    assert list(merged.door_names.values()) == ["front"]
    assert merged.site_key not in (SITE.site_key, first.site_key, second.site_key)


def test_adding_a_door_keeps_the_key():
    assert merge_memberships([SITE], {bytes(32): Member("roof", "")}).site_key == SITE.site_key

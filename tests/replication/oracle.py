"""What each door should hold, from the changes that it has seen. It shares no code with the product."""

from dataclasses import dataclass, field
from datetime import date

DEFAULTS = {
    **dict.fromkeys(["name", "consent", "retention_days", "group", "valid_from", "valid_until", "card"]),
    "suspended": False,
}
# An eviction or a restore discards the changes to the other fields.
STRICTNESS = {
    "suspended": lambda value: value,
    "valid_from": lambda value: (value or date.min).toordinal(),
    "valid_until": lambda value: -(value or date.max).toordinal(),
    "group": lambda value: value is not None,
    "card": lambda value: value is None,
}


@dataclass(eq=False)
class Change:
    field_name: str
    value: object
    predecessors: frozenset = field(repr=False)  # the changes to this field that its door had seen
    is_reinstated: bool = False  # by a restore, so that it may apply although a later change has seen it


@dataclass(frozen=True)
class Knowledge:
    """What a door or a file knows of one person. A biometric is a modality and an identity."""

    changes: frozenset = frozenset()
    biometrics: frozenset = frozenset()
    revoked_biometrics: frozenset = frozenset()
    replaced_cards: frozenset = frozenset()  # changes whose successor was erased with its person
    is_enrolled: bool = False
    is_removed: bool = False

    def list_changes(self, field_name):
        return [change for change in self.changes if change.field_name == field_name]

    def list_latest_changes(self, field_name):
        """Return the changes that no other change has seen."""
        changes = self.list_changes(field_name)
        seen = self.replaced_cards.union(*(each.predecessors for each in changes))
        return [each for each in changes if each not in seen]

    def list_allowed_values(self, field_name):
        latest = self.list_latest_changes(field_name)
        if not latest:
            return [DEFAULTS[field_name]]
        values = [each.value for each in self.list_changes(field_name) if each.is_reinstated]
        values += [each.value for each in latest]
        if get_strictness := STRICTNESS.get(field_name):
            minimum = max(get_strictness(each.value) for each in latest)
            return [value for value in values if get_strictness(value) >= minimum]
        return values

    def apply_edit(self, values):
        changes = {Change(name, value, frozenset(self.list_changes(name))) for name, value in values.items()}
        return self.merge_knowledge(Knowledge(frozenset(changes), is_enrolled=True))

    def apply_enrolment(self, biometric, *, is_replacing):
        revoked = frozenset(each for each in self.biometrics if is_replacing and each[0] == biometric[0])
        return self.merge_knowledge(Knowledge(biometrics=frozenset([biometric]), revoked_biometrics=revoked))

    def merge_knowledge(self, other):
        if self.is_removed or other.is_removed:
            return Knowledge(is_removed=True)
        revoked = self.revoked_biometrics | other.revoked_biometrics
        biometrics = (self.biometrics | other.biometrics) - revoked
        changes, replaced_cards = self.changes | other.changes, self.replaced_cards | other.replaced_cards
        return Knowledge(changes, biometrics, revoked, replaced_cards, self.is_enrolled or other.is_enrolled)

    def keep_revocations(self):
        """A card number is erased too, so a later change at this door has not seen it."""
        erased = [each for each in self.list_latest_changes("card") if each.value is not None]
        changes = frozenset(each for each in self.changes if each.field_name in STRICTNESS).difference(erased)
        replaced_cards = self.replaced_cards.union(*(each.predecessors for each in erased))
        return Knowledge(
            changes, frozenset(), self.revoked_biometrics, replaced_cards, False, self.is_removed
        )

    def restore_backup(self, backup):
        merged = self.merge_knowledge(backup)
        if merged.is_removed or not backup.is_enrolled:
            return merged.keep_revocations()
        for field_name in STRICTNESS.keys() - {"card"}:
            for change in backup.list_latest_changes(field_name):
                change.is_reinstated = True
        changes = backup.changes | {each for each in self.changes if each.field_name in STRICTNESS}
        replaced_modalities = {modality for modality, _ in backup.biometrics & merged.revoked_biometrics}
        biometrics = frozenset(
            each for each in merged.biometrics if each in backup.biometrics or each[0] in replaced_modalities
        )
        return Knowledge(
            changes, biometrics, merged.revoked_biometrics, merged.replaced_cards, is_enrolled=True
        )

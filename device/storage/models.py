"""The installed models, encrypted. A modality has an active model, and at most one to roll back to."""

from typing import NamedTuple

from device.domain.modality import Modality
from device.storage.database import Database
from device.storage.encryption import RecordCipher

UNUSED_DIGEST = ""  # of a starter that has encoded no stored templates
_LABEL = "model"


class InstalledModel(NamedTuple):
    serial: int  # the order of installation
    modality: Modality
    digest: str  # of the model that encoded the stored templates
    is_starter: bool  # the starter is read from the package, so an upgrade may change it


class ModelStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cipher = RecordCipher(database)

    def list_models(self, modality: Modality) -> list[InstalledModel]:
        """Return the active model, then the previous one."""
        query = "SELECT serial, digest, sealed IS NULL FROM models WHERE modality = ? ORDER BY serial DESC"
        rows = self._database.fetch_rows(query, modality)
        return [InstalledModel(serial, modality, digest, is_starter) for serial, digest, is_starter in rows]

    def get_last_installed_modality(self) -> Modality:
        [(modality,)] = self._database.fetch_rows("SELECT modality FROM models ORDER BY serial DESC LIMIT 1")
        return Modality(modality)

    def read_content(self, model: InstalledModel) -> bytes | None:
        """Return the model's file, or None for the starter. Call it in the transaction of `list_models`."""
        [(record,)] = self._database.fetch_rows("SELECT sealed FROM models WHERE serial = ?", model.serial)
        return None if record is None else self._cipher.decrypt_record(record, _LABEL)

    def push_model(self, modality: Modality, digest: str, content: bytes | None) -> None:
        """Add the new active model, and delete all but the one that it replaces."""
        with self._database.begin_transaction() as connection:
            for obsolete in self.list_models(modality)[1:]:
                self.delete_model(obsolete)
            record = None if content is None else self._cipher.encrypt_record(content, _LABEL)
            statement = "INSERT INTO models (modality, digest, sealed) VALUES (?, ?, ?)"
            connection.execute(statement, [modality, digest, record])

    def update_digest(self, model: InstalledModel, digest: str) -> None:
        """Keep the model's serial, as nothing was installed."""
        with self._database.begin_transaction() as connection:
            connection.execute("UPDATE models SET digest = ? WHERE serial = ?", [digest, model.serial])
            # This is `Revision.model_serial`, by which every gallery cache detects a change of model.
            connection.execute("UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'models'")

    def delete_model(self, model: InstalledModel) -> None:
        self._database.execute_statement("DELETE FROM models WHERE serial = ?", model.serial)

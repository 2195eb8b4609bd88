"""The stored state of one door."""

import os
from contextlib import suppress
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self
from zlib import crc32

import msgspec

from device.domain.errors import EnrolmentError
from device.domain.person import Person
from device.domain.text import fold_name, fold_text
from device.storage.database import Database
from device.storage.door_values import ERASURE_COUNT_KEY, DoorValues
from device.storage.state_files import ROSTER_FILE_NAME

if TYPE_CHECKING:
    from device.storage.audit_log import AuditLog
    from device.storage.hours import HoursStore
    from device.storage.models import ModelStore
    from device.storage.person_query import PersonQuery
    from device.storage.references import ReferenceStore
    from device.storage.site import SiteStore
    from device.storage.states import StateStore

SERVICE_TIMEOUT_SECONDS = 5  # the longest that a service thread waits for a command's transaction

_PERSON_DECODER = msgspec.msgpack.Decoder(Person)


class Revision(NamedTuple):
    """The counters that a gallery depends on."""

    connection_count: int
    model_serial: int
    template_serial: int
    erasure_count: int


class Roster:
    """The state directory's SQLite file. Threads may share an instance, and processes a directory.

    With `create=False`, a new door reads as an empty roster. `timeout_seconds` limits the wait for another
    process's transaction. The log names `actor`, by default the user, as the maker of each change.
    Every I/O or database failure is a `RosterError`.
    """

    def __init__(
        self,
        state_directory: Path,
        *,
        create: bool = True,
        timeout_seconds: float = 30,
        file_name: str = ROSTER_FILE_NAME,
        actor: str | None = None,
    ) -> None:
        self.database = Database(state_directory / file_name, create=create, timeout_seconds=timeout_seconds)
        self.values = DoorValues(self.database)
        self._actor = actor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    # The other stores are imported on first use, so that `device list` starts quickly.
    @cached_property
    def states(self) -> "StateStore":
        from device.storage.states import StateStore

        return StateStore(self)

    @cached_property
    def log(self) -> "AuditLog":
        from device.storage.audit_log import AuditLog

        return AuditLog(self.database, self._actor or get_user_name())

    @cached_property
    def references(self) -> "ReferenceStore":
        from device.storage.references import ReferenceStore

        return ReferenceStore(self.database)

    @cached_property
    def models(self) -> "ModelStore":
        from device.storage.models import ModelStore

        return ModelStore(self.database)

    @cached_property
    def hours(self) -> "HoursStore":
        from device.storage.hours import HoursStore

        return HoursStore(self.database)

    @cached_property
    def site(self) -> "SiteStore":
        from device.storage.site import SiteStore

        return SiteStore(self.database)

    def is_empty(self) -> bool:
        return not self.database.fetch_rows("SELECT 1 FROM people LIMIT 1")

    def is_unused(self) -> bool:
        """Return whether the roster has never held anyone. A site may hold people who have yet to arrive."""
        query = "SELECT 1 FROM people UNION ALL SELECT 1 FROM states LIMIT 1"
        return not (self.database.fetch_rows(query) or self.values.read_door_name())

    def list_unsuspended_administrators(self) -> list[Person]:
        return self._select_people("WHERE is_active_administrator")

    def list_people(self) -> list[Person]:
        return self._select_people("")

    def count_people(self) -> int:
        [(count,)] = self.database.fetch_rows("SELECT count(*) FROM people")
        return int(count)

    def search_people(self, query: "PersonQuery", offset: int, limit: int) -> list[Person]:
        """Return a page of the people in the order of their names, without reading the others."""
        from device.storage.person_query import SEARCH_INDEX_NAME

        condition, parameters = query.build_condition()
        with self.database.begin_transaction(write=False):
            hint = f"INDEXED BY {SEARCH_INDEX_NAME}" if self.database.has_index(SEARCH_INDEX_NAME) else ""
            selection = f"SELECT rowid FROM records {hint} WHERE {condition} ORDER BY folded_name"
            return self._select_people(
                f"WHERE rowid IN ({selection} LIMIT ? OFFSET ?)", *parameters, limit, offset
            )

    def list_people_with_retention(self) -> list[Person]:
        return self._select_people("WHERE has_retention")

    def list_people_in_conflict(self) -> list[Person]:
        """Return those whose name or card is someone else's too, or who may be held under two ids."""
        return self._select_people("WHERE has_conflict")

    def list_namesakes(self, name: str) -> list[Person]:
        """Only a roster from an earlier format can have several."""
        return self._select_people("WHERE folded_name = ?", fold_name(name))

    def find_by_id(self, person_id: str) -> Person | None:
        return next(iter(self._select_people("WHERE id = ?", person_id)), None)

    def find_by_card(self, card: int) -> Person | None:
        return self._find_by_credential("card", card)

    def find_by_code_digest(self, digest: int) -> Person | None:
        return self._find_by_credential("code", digest)

    def find_by_name(self, name: str) -> Person | None:
        """The comparison ignores case, and differences that are hard to see."""
        people = self.list_namesakes(name)
        if len(people) > 1:
            exact = [person for person in people if fold_text(person.name) == fold_text(name)]
            if not exact:
                names = " or ".join(ascii(person.name) for person in people)
                raise EnrolmentError(f"{name!a} could be {names}; give the exact name")
            people = exact
        return next(iter(people), None)

    def get_person(self, name: str) -> Person:
        person = self.find_by_name(name)
        if person is None:
            raise EnrolmentError(f"nobody named {name!r} is enrolled; see `device list`")
        return person

    def read_revision(self) -> Revision:
        with self.database.begin_transaction(write=False) as connection:
            serials = dict(connection.execute("SELECT name, seq FROM main.sqlite_sequence"))
            erasure_count = self.values.read_value(ERASURE_COUNT_KEY) or 0
            connection_count = self.database.connection_count
        return Revision(
            connection_count, serials.get("models", 0), serials.get("templates", 0), erasure_count
        )

    def _find_by_credential(self, kind: str, value: int) -> Person | None:
        subquery = "SELECT person FROM credentials WHERE kind = ? AND value = ?"
        return next(iter(self._select_people(f"WHERE id = ({subquery})", kind, str(value))), None)

    def _select_people(self, clause: str, *parameters: object) -> list[Person]:
        columns = "CAST(folded_name AS BLOB), rowid, CAST(record AS BLOB), checksum"
        query = f"SELECT {columns} FROM records {clause}"
        with self.database.begin_transaction(write=False) as connection:
            rows = sorted(connection.execute(query, parameters), key=itemgetter(0))  # faster than ORDER BY
            return [
                _PERSON_DECODER.decode(record) if crc32(record) == checksum else self._rebuild_person(rowid)
                for _, rowid, record, checksum in rows
            ]

    def _rebuild_person(self, rowid: int) -> Person:
        [row] = self.database.fetch_rows("SELECT id, folded_name FROM records WHERE rowid = ?", rowid)
        return self.states.rebuild_person(*row)


def get_user_name() -> str:
    """Return the login name of whoever runs this process, or ran sudo."""
    import getpass

    with suppress(OSError):
        return (os.environ.get("SUDO_USER") or getpass.getuser()).encode(errors="replace").decode()
    return f"uid {os.getuid()}"

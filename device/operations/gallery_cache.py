"""The roster's templates in memory, refreshed after a change by any process. It never writes."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from device.domain.errors import DamagedRecordError
from device.domain.modality import Modality
from device.domain.person import Person
from device.operations.memory import trim_heap
from device.operations.template_encoder import TemplateEncoder, decode_samples, read_model_source
from device.recognition.gallery import Gallery, Match
from device.recognition.pattern_guard.guarded_gallery import create_gallery
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from device.storage.roster import Revision, Roster


class Candidate(NamedTuple):
    """The highest-scoring person. `match.is_match` authenticates them; it does not authorize access."""

    person: Person
    match: Match
    sample: Sample


class _QuarantineError(Exception):
    """A search has met damaged samples, and their owner has been taken out of the gallery."""


class _CacheEntry(NamedTuple):
    gallery: Gallery  # its names are person ids
    revision: Revision
    encoder: TemplateEncoder
    # The stored templates are from another release's starter, or the starter has stored none yet. They are
    # encoded from the samples, in memory, until `update_starter_templates` stores them.
    is_stale: bool
    quarantined_ids: set[str]


class GalleryCache:
    """One gallery per modality, loaded on first use. Every call sees the roster's current content.

    Damaged templates are encoded again in memory. A person whose samples are damaged is left out.
    """

    def __init__(self, roster: Roster, is_searched: Callable[[str], bool] = lambda _: True) -> None:
        """`is_searched` selects people by id."""
        self.roster = roster
        self._is_searched = is_searched
        self._entries: dict[Modality, _CacheEntry] = {}
        self._lock = threading.RLock()

    def get_recogniser(self, modality: Modality) -> Recogniser:
        with self.lock_galleries([modality]) as [gallery]:
            return gallery.recogniser

    def has_quarantined_people(self) -> bool:
        with self._lock:
            return any(entry.quarantined_ids for entry in self._entries.values())

    def identify_samples(
        self,
        modality: Modality,
        samples: Sequence[Sample],
        target_fpir: float | None = None,
        frame_count: int = 1,
        read_video: Callable[[Sample], Sequence[Sample]] = lambda _: (),
        claimed_id: str | None = None,
    ) -> Candidate | None:
        """Return the best candidate for the eyes or ears of one frame, or None if nobody is enrolled.

        Each sample counts as a frame in the threshold. `read_video` returns the other samples of a
        sample's track. With `claimed_id`, only that person is compared. See `Gallery.identify_probe`.
        """
        with self.lock_galleries([modality]) as [gallery]:
            frame_count *= len(samples)
            results = []
            for sample in samples:
                video = partial(read_video, sample)
                search = partial(gallery.identify_sample, sample, target_fpir, frame_count, video, claimed_id)
                if match := retry_after_quarantine(search):
                    results.append((match, sample))
            if not results:
                return None
            best_match, best_sample = max(results, key=lambda result: result[0].rank)
            person = self.roster.find_by_id(best_match.candidate)
        return Candidate(person, best_match, best_sample) if person else None

    @contextmanager
    def lock_galleries(
        self, modalities: Collection[Modality], *, write: bool = False
    ) -> Iterator[list[Gallery]]:
        """Yield up-to-date galleries, in a transaction during which no other process changes them."""
        with self._lock, self.roster.database.begin_transaction(write=write):
            yield [self._refresh_gallery(modality) for modality in modalities]

    def _refresh_gallery(self, modality: Modality) -> Gallery:
        revision = self.roster.read_revision()
        # Removed during the update, so that an exception cannot leave a half-updated gallery in use.
        entry = self._entries.pop(modality, None)
        if entry is None or not _is_incremental(entry.revision, revision):
            del entry  # a small Pi has no memory for two galleries
            entry = self._create_entry(modality, revision._replace(template_serial=0))
            trim_heap()
        if entry.revision != revision:
            self._apply_changes(modality, entry, revision)
        self._entries[modality] = entry._replace(revision=revision)
        return entry.gallery

    def _create_entry(self, modality: Modality, revision: Revision) -> _CacheEntry:
        active = self.roster.models.list_models(modality)[0]
        encoder = TemplateEncoder(read_model_source(self.roster, active))
        quarantined_ids: set[str] = set()

        def read_usable_samples(person_id: str) -> list[Sample]:
            try:
                references = self.roster.references.read_references(person_id, modality)
            except DamagedRecordError as error:
                quarantined_ids.add(person_id)
                gallery.remove_templates(person_id)
                raise _QuarantineError from error
            return decode_samples(references, encoder.preprocessor_kind)

        gallery = create_gallery(encoder.recogniser, read_usable_samples)
        entry = _CacheEntry(gallery, revision, encoder, encoder.digest != active.digest, quarantined_ids)
        if entry.is_stale:  # before format 5, a merge stored ears without templates if there was no model
            store = self.roster.references
            for person_id in store.list_ids_without_templates(modality, store.get_active_set(modality)):
                if self._is_searched(person_id):
                    self._load_person(modality, entry, person_id, None)
        return entry

    def _apply_changes(self, modality: Modality, entry: _CacheEntry, revision: Revision) -> None:
        references, gallery = self.roster.references, entry.gallery
        if entry.revision.erasure_count != revision.erasure_count:
            known_ids = {*gallery.list_names(), *entry.quarantined_ids}
            for person_id in known_ids.difference(references.list_owner_ids(modality)):
                gallery.remove_templates(person_id)
                entry.quarantined_ids.discard(person_id)
        serial = entry.revision.template_serial
        for person_id, templates in references.iter_templates(modality, serial, self._is_searched):
            self._load_person(modality, entry, person_id, templates)

    def _load_person(
        self, modality: Modality, entry: _CacheEntry, person_id: str, templates: list[bytes] | None
    ) -> None:
        entry.gallery.remove_templates(person_id)
        entry.quarantined_ids.discard(person_id)
        try:
            if templates is None or entry.is_stale:
                references = self.roster.references.read_references(person_id, modality)
                templates = entry.encoder.encode_references(references)
            entry.gallery.add_templates(person_id, templates)
        except DamagedRecordError:
            entry.quarantined_ids.add(person_id)


def retry_after_quarantine[Result](search: Callable[[], Result]) -> Result:
    """Wraps each search of a cache's gallery, so that one person's damaged samples affect nobody else."""
    while True:
        with suppress(_QuarantineError):
            return search()


def read_samples(roster: Roster, modality: Modality, person_id: str) -> list[Sample]:
    """Return the samples of every preprocessor, or none if they are damaged."""
    try:
        references = roster.references.read_references(person_id, modality)
    except DamagedRecordError:
        return []
    return [Sample.from_bytes(reference.sample) for reference in references.values()]


def _is_incremental(old: Revision, new: Revision) -> bool:
    """Return False after a model change, or if the file was replaced or overwritten with an older one."""
    return (
        (old.connection_count, old.model_serial) == (new.connection_count, new.model_serial)
        and old.template_serial <= new.template_serial
        and old.erasure_count <= new.erasure_count
    )

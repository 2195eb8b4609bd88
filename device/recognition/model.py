"""A model and its file: a zip of a versioned manifest, ONNX graphs and, optionally, enrolled people."""

import hashlib
import io
import zipfile
import zlib
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from device.domain.errors import ModelError
from device.domain.modality import Modality, Side
from device.recognition.calibration import Calibration
from device.recognition.dataset import People, get_person_name, group_by_person
from device.recognition.sample import Sample

FORMAT_VERSION = 2
MAX_MODEL_BYTES = 512 * 2**20
STARTER_PATHS: dict[Modality, Path] = {
    modality: Path(__file__).parent / modality / "starter.model" for modality in Modality
}

_MANIFEST_NAME = "manifest.json"
_PEOPLE_NAME = "people.msgpack"
# What zipfile and msgspec raise on corrupt input.
_DECODE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError)


class ComponentSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """A preprocessor or a matcher: its kind (see `components`), with its settings and graphs."""

    kind: str
    settings: dict[str, Any] = {}
    graphs: dict[str, bytes] = {}

    def parse_settings[Settings](self, schema: type[Settings]) -> Settings:
        try:
            return msgspec.convert(self.settings, schema)
        except msgspec.ValidationError as error:
            raise ModelError(f"the model's {self.kind} settings are invalid: {error}") from error


class PackedPerson(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """An identity packed by `trainer export --enrol`. The samples let a later model encode it again."""

    name: str
    samples: tuple[bytes, ...]
    templates: tuple[bytes, ...]
    side: Side | None = None  # if set, `name` is `person-side`, and both sides are enrolled as that person


class Model(Struct, frozen=True, forbid_unknown_fields=True):
    modality: Modality
    recipe: str
    parameters: dict[str, Any]
    preprocessor: ComponentSpec = field(name="preparer")
    matcher: ComponentSpec
    calibration: Calibration
    people: tuple[PackedPerson, ...] = ()

    def copy_without_people(self) -> Self:
        return replace(self, people=())

    def group_people(self) -> People[bytes]:
        """Return the packed samples of each person to enrol."""
        return group_by_person(
            [
                (get_person_name(packed.name) if packed.side else packed.name, packed.side, sample)
                for packed in self.people
                for sample in packed.samples
            ]
        )

    def to_bytes(self) -> bytes:
        """Serialise deterministically: the roster identifies a model by the digest of these bytes."""
        members = {
            f"{role}/{name}.onnx": graph
            for role, spec in [("preparer", self.preprocessor), ("matcher", self.matcher)]
            for name, graph in spec.graphs.items()
        }
        if self.people:
            members[_PEOPLE_NAME] = msgspec.msgpack.encode(self.people)
        metadata = replace(
            self.copy_without_people(),
            preprocessor=replace(self.preprocessor, graphs={}),
            matcher=replace(self.matcher, graphs={}),
        )
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
        manifest = msgspec.json.encode(_Manifest(self._select_format_version(), metadata, checksums))
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in {_MANIFEST_NAME: msgspec.json.format(manifest), **members}.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        return file.getvalue()

    def _select_format_version(self) -> int:
        """Return the lowest version that holds the content, so that a format 1 model keeps its digest."""
        samples = (Sample.from_bytes(sample) for packed in self.people for sample in packed.samples)
        has_trailers = any(sample.side or sample.outlines for sample in samples)
        return 2 if has_trailers or any(packed.side for packed in self.people) else 1


class _Version(Struct):
    format: int


class _Manifest(_Version, forbid_unknown_fields=True):
    model: Model
    sha256: dict[str, str]


def read_model(path: Path) -> Model:
    try:
        _check_size(path.stat().st_size)
        return parse_model(path.read_bytes())
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


def parse_model(content: bytes) -> Model:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            return _read_archive(archive)
    except (*_DECODE_ERRORS, msgspec.DecodeError) as error:
        raise ModelError(f"damaged, or not an Earis model ({error})") from error


def _check_size(size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise ModelError(f"larger than the limit of {MAX_MODEL_BYTES >> 20} MiB for a model")


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Decompress at most the declared size, which zipfile can enforce only for deflate."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ModelError(f"{name} has compression method {member.compress_type}; expected deflate or none")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _read_archive(archive: zipfile.ZipFile) -> Model:
    manifest_json = _read_member(archive, _MANIFEST_NAME)
    version = msgspec.json.decode(manifest_json, type=_Version).format
    if not 1 <= version <= FORMAT_VERSION:
        raise ModelError(
            f"model format {version}, but this release reads 1 to {FORMAT_VERSION}; upgrade Earis"
        )
    manifest = msgspec.json.decode(manifest_json, type=_Manifest)
    members = {name: _read_member(archive, name) for name in manifest.sha256}
    for name, content in members.items():
        if hashlib.sha256(content).hexdigest() != manifest.sha256[name]:
            raise ModelError(f"{name} does not match its checksum")

    def select_graphs(role: str) -> dict[str, bytes]:
        return {Path(name).stem: graph for name, graph in members.items() if name.startswith(f"{role}/")}

    model, people = manifest.model, members.get(_PEOPLE_NAME)
    return replace(
        model,
        preprocessor=replace(model.preprocessor, graphs=select_graphs("preparer")),
        matcher=replace(model.matcher, graphs=select_graphs("matcher")),
        people=msgspec.msgpack.decode(people, type=tuple[PackedPerson, ...]) if people else (),
    )

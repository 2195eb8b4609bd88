"""List the names that users' scripts and stored files depend on, one per line.

Run `python -m tests.compatibility.interface > tests/compatibility/released_interface.txt` for a release.
"""

import inspect
import json
from typing import get_args

import msgspec
from msgspec import inspect as schema

from device import api
from device.cli import app as device_app
from device.domain.events import DoorEvent, DoorState, EventKind
from device.domain.log_entry import LogEntry
from device.domain.site import SiteReport
from device.hardware.config import PinsConfig
from device.integrations.config import MqttConfig
from device.integrations.mqtt.messages import MqttMessages
from device.operations.report import PersonReport
from device.recognition import components
from device.recognition.baselines.compound import CompoundSettings
from device.recognition.baselines.matcher import SubspaceSettings
from device.recognition.ear.format_1.matcher import Format1Settings
from device.recognition.ear.matcher import EarSettings
from device.recognition.iris.matcher import IrisSettings
from device.recognition.model import Model
from device.service.config import Config
from device.service.control_socket import ServiceStatus
from device.site.administration import Invitation
from device.site.documents import Document
from device.site.identity import SiteIdentity
from device.storage.archive_records import StoredRecord
from trainer.cli import app as trainer_app
from trainer.evaluation.results import Evaluation
from trainer.recipes import RECIPES, find_recipe

SERIALISED_TYPES = {
    "identify --json": api.Answer,
    "list --json": api.Person,
    "log --json": LogEntry,
    "status --json": ServiceStatus,
    "evaluation.json": Evaluation,
    "report --json": PersonReport,
    "site status --json": SiteReport,
    "archive": StoredRecord,
    "invitation": Invitation,
    "site identity": SiteIdentity,
    "site document": Document,
    "model": Model,
    "model iris-patches": IrisSettings,
    "model ear-maps": Format1Settings,
    "model ear-texture": EarSettings,
    "model subspace": SubspaceSettings,
    "model compound": CompoundSettings,
}


def list_commands(path, command):
    yield path
    for index, parameter in enumerate(command.params):
        if parameter.param_type_name == "argument":
            yield f"{path} argument {index} nargs={parameter.nargs}"
            continue
        yield from (f"{path} {flag}" for flag in [*parameter.opts, *parameter.secondary_opts])
        if parameter.envvar:
            yield f"{path} {parameter.opts[0]} ${parameter.envvar}"
        if (default := parameter.to_info_dict()["default"]) not in (None, False):
            yield f"{path} {parameter.opts[0]} = {default}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from list_commands(f"{path} {name}", subcommand)


def list_fields(path, node, *, with_defaults=False):
    match node:
        case schema.StructType():
            path = f"{path}<{node.tag}>" if node.tag else path
            for field in node.fields:
                field_path = f"{path}.{field.encode_name}"
                yield field_path
                if with_defaults and isinstance(field.default, bool | int | float | str):
                    yield f"{field_path} = {field.default}"
                yield from list_fields(field_path, field.type, with_defaults=with_defaults)
        case schema.UnionType():
            for member in node.types:
                yield from list_fields(path, member, with_defaults=with_defaults)
        case schema.CollectionType():
            yield from list_fields(path, node.item_type)
        case schema.LiteralType():
            yield from (f"{path} accepts {value}" for value in node.values)
        case schema.EnumType():
            yield from (f"{path} accepts {member.value}" for member in node.cls)


def list_api():
    yield from (f"api {name}" for name in api.__all__)
    methods = {name: value for name, value in vars(api.Earis).items() if not name.startswith("_")}
    for name, function in (methods | {"Earis": api.Earis, "load_image": api.load_image}).items():
        for index, parameter in enumerate(inspect.signature(function).parameters):
            yield f"api {name} parameter {index} {parameter}"
    for record in (api.Answer, api.Person):
        yield from (f"api {record.__name__}.{name}" for name in record.__struct_fields__)


def list_recipes():
    for recipe in RECIPES:
        path = f"recipe {recipe.modality} {recipe.name}"
        yield from (f"{path} {name} = {value}" for name, value in msgspec.to_builtins(recipe).items())
        if recipe is find_recipe(recipe.modality):
            yield f"{path} is the default"
    yield from (f"model preparer kind {kind}" for kind in components.PREPROCESSORS)
    yield from (f"model matcher kind {kind}" for kind in components.MATCHERS)


def list_mqtt_topics():
    messages = MqttMessages(MqttConfig("broker", "front"), PinsConfig(relay=17))
    topics = [messages.availability_topic, messages.command_topic, messages.birth_topic]
    topics += [*messages.build_discovery_messages(), *messages.build_state_messages(DoorState())]
    yield from (f"mqtt {topic}" for topic in topics)
    for now in (0, 60):
        topic, payload = messages.build_event_message(DoorEvent("granted", 0, 0), now)
        yield from (f"mqtt {topic} {field}" for field in json.loads(payload))
    yield from (f"mqtt event_type {kind}" for kind in get_args(EventKind))


def list_interface():
    yield from list_commands("device", device_app)
    yield from list_commands("trainer", trainer_app)
    yield from list_fields("config ", schema.type_info(Config), with_defaults=True)
    for name, serialised_type in SERIALISED_TYPES.items():
        yield from list_fields(f"{name} ", schema.type_info(serialised_type))
    yield from list_api()
    yield from list_recipes()
    yield from list_mqtt_topics()


if __name__ == "__main__":
    print(*sorted(set(list_interface())), sep="\n")

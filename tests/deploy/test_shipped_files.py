import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from device.service.config import read_config

CHECKOUT = Path(__file__).parents[2]


def test_pinned_requirements_satisfy_the_project_dependencies():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    locked = dict(re.findall(r"(?m)^([\w-]+)==(.+)$", (CHECKOUT / "deploy/requirements.txt").read_text()))
    door_extras = [need for name in ("console", "mqtt", "osdp", "site") for need in extras[name]]
    for need in map(Requirement, [*project["dependencies"], *door_extras]):
        assert locked[need.name] in need.specifier


def test_default_config_has_no_warning_and_no_integration():
    config = read_config(CHECKOUT / "deploy/door.toml")
    assert not config.list_warnings()
    assert (config.console, config.mqtt, config.osdp, config.site) == (None, None, None, None)

"""Reading a TOML file into typed tables."""

import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from device.domain.errors import ConfigError

MAX_CONFIG_BYTES = 2**20

_TOML_TERMS = {
    "Object contains unknown field": "unknown key",
    "Object missing required field": "missing key",
    "Invalid enum value": "no such choice as",
    "`object`": "a table",
    " | null": "",
}


def read_config_file[Schema](path: Path, schema: type[Schema], required_key: str = "[pins] relay") -> Schema:
    """Paths are relative to the file's directory. Other custom types are constructed from a string."""

    def convert_string(target_type: type, value: Any) -> Any:
        if not isinstance(value, str):
            raise ValueError("Expected text in quotes")
        return path.absolute().parent / value if target_type is Path else target_type(value)

    try:
        if tables := tomllib.loads(read_config_text(path)):
            return msgspec.convert(tables, schema, dec_hook=convert_string)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from error
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {_format_validation_error(error)}") from error
    raise ConfigError(f"{path}: holds no settings; restore it, or write at least {required_key}")


def read_config_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)  # a pipe has no size to check first
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: not UTF-8 text; save it again with the encoding UTF-8") from error
    if len(text) > MAX_CONFIG_BYTES:
        raise ConfigError(f"{path}: larger than the limit of {MAX_CONFIG_BYTES >> 20} MiB for a config")
    return text


def _format_validation_error(error: msgspec.ValidationError) -> str:
    """Put the key first, and replace msgspec's JSON terms with TOML's."""
    message = re.sub(r"^(.*) - at `\$\.(.*)`$", r"\2: \1", str(error), flags=re.DOTALL)
    for json_term, toml_term in _TOML_TERMS.items():
        message = message.replace(json_term, toml_term)
    return message

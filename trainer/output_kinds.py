"""How to recognise each kind of file that the trainer writes, so that an output replaces no other kind."""

import re
from pathlib import Path
from typing import BinaryIO

from device.domain.errors import ModelError
from device.files import OutputKind
from device.recognition.model import MAX_MODEL_BYTES, read_model

_HEADER_BYTES = 4096


def _is_model(file: BinaryIO) -> bool:
    try:
        read_model(Path(file.name))
    except ModelError:
        return False
    return True


def _is_network(file: BinaryIO) -> bool:
    import onnx  # slow to import, and `score` has no other use for it

    try:
        onnx.checker.check_model(file.read(MAX_MODEL_BYTES))
    except (ValueError, onnx.checker.ValidationError):
        return False
    return True


def _define_text_kind(description: str, header_pattern: bytes) -> OutputKind:
    return OutputKind(description, lambda file: bool(re.match(header_pattern, file.read(_HEADER_BYTES))))


MODEL = OutputKind("an Earis model", _is_model)
NETWORK = OutputKind("an ONNX network", _is_network)
# Every release has written these headers.
PAIR_SCORES = _define_text_kind("a CSV file from `trainer score`", rb"a,b,score\r?\n")
TRAINING_RECORD = _define_text_kind("a model's training record", rb'\{"model_sha256":')
HTML_REPORT = _define_text_kind(
    "an HTML report from `trainer evaluate`",
    rb'<!doctype html>\s*<html lang="en"><meta charset="utf-8"><title>Earis evaluation: ',
)
JSON_REPORT = _define_text_kind(
    "a JSON report from `trainer evaluate`",
    rb'\{\s*"format":\s*\d+,\s*"dataset":\s*".*",\s*"modality":\s*("iris"|"ear"|null),\s*"identities":',
)

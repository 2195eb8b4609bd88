"""Training of the default ear recogniser."""

from pathlib import Path

DESCRIPTOR_PATH = Path(__file__).with_name("descriptor.onnx")

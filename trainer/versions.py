"""The versions of the libraries that a result depends on."""

import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

REPORTED_PACKAGES = (
    "earis",
    "joblib",
    "matplotlib",
    "numpy",
    "onnx",
    "onnxruntime",
    "opencv-python-headless",
    "scikit-learn",
    "scipy",
    "skl2onnx",
)


def list_reported_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **list_versions(REPORTED_PACKAGES)}


def list_versions(package_names: Iterable[str]) -> dict[str, str]:
    """Return the version of each of the packages that is installed."""
    versions = {}
    for name in package_names:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions

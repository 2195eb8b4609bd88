"""The biometric modalities."""

from enum import StrEnum
from typing import Literal


class Modality(StrEnum):
    IRIS = "iris"
    EAR = "ear"


# The probability that one impostor attempt is granted, unless `stranger_rate` is set. These are product
# requirements. The ear's is looser because its mated and non-mated scores overlap far more.
DEFAULT_TARGET_FPIR = {Modality.IRIS: 1e-4, Modality.EAR: 1e-3}


class Side(StrEnum):
    """The person's own left or right."""

    LEFT = "left"
    RIGHT = "right"


OnExisting = Literal["match", "other-side", "replace"]  # what an enrolment does with stored references

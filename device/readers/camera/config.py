"""The `[recognition]` table of the config."""

from typing import Annotated, Literal

from msgspec import Meta, field

from device.domain.config_table import ConfigTable
from device.domain.modality import Modality


class RecognitionConfig(ConfigTable, frozen=True):
    policy: Literal["iris", "ear", "either", "both"] = "iris"
    # None: the lowest of the models' own
    target_fpir: Annotated[float, Meta(ge=1e-15, le=0.1)] | None = field(name="stranger_rate", default=None)
    max_frame_count: Annotated[int, Meta(ge=1, le=20)] = field(name="frames", default=3)
    both_within_seconds: Annotated[float, Meta(ge=1, le=30)] = 8
    light_challenge: bool = True
    relief_check: bool = True
    min_round_count: Annotated[int, Meta(ge=1, le=5)] = field(name="challenge_rounds", default=1)

    @property
    def modalities(self) -> tuple[Modality, ...]:
        return tuple(Modality) if self.policy in ("either", "both") else (Modality(self.policy),)

"""The door's inputs and outputs, by role. The names are config keys."""

from typing import Literal, get_args

OutputRole = Literal["relay", "green", "red", "buzzer", "alarm", "light", "left_lamp", "right_lamp"]
InputRole = Literal["button", "exit_button", "door_contact", "tamper"]
OUTPUT_ROLES: tuple[OutputRole, ...] = get_args(OutputRole)
INPUT_ROLES: tuple[InputRole, ...] = get_args(InputRole)

"""GPIO by role, so that no caller handles pin numbers or polarity."""

from contextlib import closing

from device.domain.pin_roles import INPUT_ROLES, OUTPUT_ROLES, InputRole, OutputRole
from device.hardware.boards import Board, DirectoryBoard, GpioBoard
from device.hardware.config import PinsConfig

DEBOUNCE_SECONDS = 0.03


class Pins:
    """Claims every connected pin, the relay first, with the door locked and the other outputs off."""

    def __init__(self, config: PinsConfig, board: Board) -> None:
        self._config = config
        self._board = board
        self._numbers = config.get_pin_numbers()
        self._outputs = {role: False for role in OUTPUT_ROLES if role in self._numbers}
        for output in self._outputs:
            board.claim_output(self._numbers[output], config.get_level(output, False))
        self.inputs: dict[InputRole, bool] = {}  # whether each is active, debounced
        for role in INPUT_ROLES:
            if role in self._numbers:
                board.claim_input(self._numbers[role], config.get_level(role, False))
                self.inputs[role] = self._is_active(role)
        self._changed_at: dict[InputRole, float] = {}

    def set_output(self, role: OutputRole, is_on: bool) -> None:
        """Does nothing if the output is not connected."""
        if self._outputs.get(role, is_on) != is_on:
            self._board.write_level(self._numbers[role], self._config.get_level(role, is_on))
            self._outputs[role] = is_on

    def poll_inputs(self, now: float) -> list[InputRole]:
        """Return the inputs that changed. Polled, as lgpio's one callback thread can die silently."""
        changed_roles = []
        for role, was_active in self.inputs.items():
            if self._is_active(role) == was_active:
                self._changed_at.pop(role, None)
            elif now - self._changed_at.setdefault(role, now) >= DEBOUNCE_SECONDS:
                del self._changed_at[role]
                self.inputs[role] = not was_active
                changed_roles.append(role)
        return changed_roles

    def close(self) -> None:
        with closing(self._board):
            for role in self._outputs:
                self.set_output(role, False)
            self._outputs = {}  # a reader thread that outlives the control loop must not switch on a lamp

    def _is_active(self, role: InputRole) -> bool:
        return self._board.read_level(self._numbers[role]) == self._config.get_level(role, True)


def open_board(config: PinsConfig) -> Board:
    return DirectoryBoard(config.simulated) if config.simulated else GpioBoard()


def reset_outputs(config: PinsConfig) -> None:
    """Lock the door and switch off the other outputs, which a killed process leaves driven."""
    Pins(config, open_board(config)).close()

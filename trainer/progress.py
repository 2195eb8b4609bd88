"""The trainer's log and progress bars, both on standard error."""

import logging
from collections.abc import Iterable

from tqdm import tqdm

log = logging.getLogger("trainer")


def track_progress[Item](items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Wrap `items` in a progress bar, which is shown on a terminal if `log` is enabled for INFO."""
    is_disabled = None if log.isEnabledFor(logging.INFO) else True  # None: tqdm tests for a terminal
    bar: Iterable[Item] = tqdm(
        items, desc=description, total=total, disable=is_disabled, leave=False, delay=0.5
    )
    return bar

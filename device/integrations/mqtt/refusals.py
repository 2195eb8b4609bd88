"""The topics that the broker currently refuses, and the fault that describes them."""

import logging
import time
from collections.abc import Collection
from typing import Literal, NamedTuple

MAX_LISTED_TOPICS = 3  # for each reason, as the fault is one line of `device status`
SUSPENSION_SECONDS = 300.0

type Operation = Literal["publishing", "subscribing"]

log = logging.getLogger(__name__)


class Refusal(NamedTuple):
    operation: Operation
    reason: str


class RefusedTopics:
    """Outlives connections. Only an acceptance of the same topic ends a refusal, so the fault cannot flap."""

    def __init__(self, optional_topics: Collection[str]) -> None:
        self._optional_topics = optional_topics  # their refusal is not a fault
        self._refusals: dict[str, Refusal] = {}
        self._suspended_until: dict[str, float] = {}

    def __contains__(self, topic: str) -> bool:
        return topic in self._refusals

    def record_acceptance(self, topic: str) -> None:
        self._refusals.pop(topic, None)

    def record_refusal(self, topic: str, refusal: Refusal) -> None:
        if topic not in self._optional_topics and self._refusals.get(topic) != refusal:
            log.warning("MQTT: %s to %s failed: %s", refusal.operation, topic, refusal.reason)
        self._refusals[topic] = refusal

    def suspend_topic(self, topic: str) -> None:
        self._suspended_until[topic] = time.monotonic() + SUSPENSION_SECONDS

    def is_suspended(self, topic: str) -> bool:
        return time.monotonic() < self._suspended_until.get(topic, 0)

    def format_fault(self) -> str | None:
        topics_by_refusal: dict[Refusal, list[str]] = {}
        for topic, refusal in sorted(self._refusals.items()):
            if topic not in self._optional_topics:
                topics_by_refusal.setdefault(refusal, []).append(topic)
        clauses = [
            f"{operation} to {_format_topics(topics)}: {reason}"
            for (operation, reason), topics in topics_by_refusal.items()
        ]
        return f"the broker refuses {'; '.join(clauses)}" if clauses else None


def _format_topics(topics: list[str]) -> str:
    omitted_count = len(topics) - MAX_LISTED_TOPICS
    return ", ".join(topics[:MAX_LISTED_TOPICS]) + (f" and {omitted_count} more" if omitted_count > 0 else "")

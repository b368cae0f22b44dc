"""Says when a change is left off."""

import sys
from collections.abc import Callable


def first_line_of(error: object) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


class Guard:
    """A change holds only while what it assumes is true. Otherwise the script runs as it was written."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.reason_to_stay_aside: str | None = None
        self.when_aside: list[Callable[[], None]] = []
        self._said: set[str] = set()

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            print(f"{self.name} {text}.", file=sys.stderr)

    def step_aside(self, reason: str) -> None:
        if self.reason_to_stay_aside is None:
            self.reason_to_stay_aside = reason
            self.say(f"steps aside, since {reason}")
            for undo in self.when_aside:
                undo()

"""Turning a solver's notes into timed steps."""

from collections import Counter
from time import perf_counter
from typing import Any

from linalg_pca.eigen.explanation.result import Step


class Recorder:
    """Has a method for each event that its solver notes, under the event's name."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        #: How often each route was taken, and each reason held. A stack can have several.
        self.routes: Counter[str] = Counter()
        self.reason_counts: Counter[str] = Counter()
        #: Reasons that hold for the whole call, and so are not counted by matrix.
        self.reasons_of_call: list[str] = []
        #: The place in its stack of the matrix that is being solved.
        self.place: tuple[int, ...] = ()
        self._seconds = 0.0  # The solver's time since the last step.
        self._resumed = perf_counter()

    def hear(self, event: str, facts: tuple[Any, ...]) -> None:
        """Pass a note to its method, with the clock stopped."""
        self._seconds += perf_counter() - self._resumed
        # An event with no method is the other solver's, as when Lanczos calls `eigh`.
        if hasattr(self, event):
            getattr(self, event)(*facts)
        self._resumed = perf_counter()

    def step(self, name: str, remark: str = "", **figures: float) -> None:
        """Record the step that has just ended."""
        self.steps.append(Step(name, self._seconds, figures, remark, self.place))
        self._seconds = 0.0

    def take(self, route: str) -> None:
        self.routes[route] += 1

    def because(self, reason: str) -> None:
        self.reason_counts[reason] += 1

    def reasons(self) -> tuple[str, ...]:
        """Return each reason once. Where matrices were solved in turn, say for how many it held."""
        matrices = self.routes.total()
        if matrices <= 1:
            return (*self.reasons_of_call, *self.reason_counts)
        counts = self.reason_counts.items()
        counted = (f"{count:,} of {matrices:,} matrices: {reason}" for reason, count in counts)
        return (*self.reasons_of_call, *counted)

    def returned(self) -> None:
        self.place = ()
        self.step("Return the result")

    def gave_up(self) -> None:
        self.place = ()
        self.step("Give up")

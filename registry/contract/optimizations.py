"""What an optimization may cost and must gain, and what it finds."""

import msgspec

from registry.contract.gates import ROUNDING, Result

MIN_EXAMPLES = 10


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    max_drop: float = 0.01  # In agreement with the original and, with labels, in accuracy.
    min_speedup: float = 1.1  # A smaller gain cannot be told from noise.


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    """One variant of the model. Stored as JSON, so new fields need defaults."""

    description: str
    size: int
    result: Result = Result()  # Its baseline is the original.
    speedup: float | None = None  # Only a variant whose answers hold is timed.
    error: str = ""

    @property
    def drop(self) -> float:
        own, original = self.result.own, self.result.baseline
        lost = ((original and original.accuracy) or 0) - (own.accuracy or 0)
        return max(1 - (self.result.agreement or 0), lost)

    def holds(self, limits: Limits) -> bool:
        failed = self.error or self.result.own.errors
        return not failed and self.drop <= limits.max_drop + ROUNDING

    def wins(self, limits: Limits) -> bool:
        return self.holds(limits) and (self.speedup or 0) >= limits.min_speedup


class Findings(msgspec.Struct, frozen=True, kw_only=True):
    calibrated: int  # The numbers of examples. None is among both.
    judged: int
    size: int  # The original's.
    attempts: tuple[Attempt, ...] = ()

    def winner(self, limits: Limits) -> Attempt | None:
        return next((each for each in self.attempts if each.wins(limits)), None)

    def summary(self, limits: Limits) -> str:
        if winner := self.winner(limits):
            return (
                f"{winner.description} is {winner.speedup:.2f} times as fast, and agrees with the "
                f"original on {winner.result.agreement:.1%} of {self.judged:,} examples."
            )
        nothing = "Nothing was added."
        if speedups := [each.speedup or 0 for each in self.attempts if each.holds(limits)]:
            return (
                f"{nothing} The fastest variant within the limit is {max(speedups):.2f} times as "
                f"fast, and at least {limits.min_speedup:g} is needed."
            )
        if drops := [each.drop for each in self.attempts if each.holds(Limits(max_drop=1))]:
            return (
                f"{nothing} The closest variant drops by {min(drops):.1%}, and max_drop allows "
                f"{limits.max_drop:.1%}."
            )
        error = next((each.error for each in self.attempts if each.error), "")
        return f"{nothing} Every variant failed. {error}".strip()

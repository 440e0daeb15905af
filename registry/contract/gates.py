"""What an evaluation finds, and the limits that a new version must keep to take traffic."""

from typing import Annotated

import msgspec

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_FORM = '{"test_set": "golden", "min_accuracy": 0.9}'
ROUNDING = 1e-9  # So that 0.9 - 0.89 does not exceed 0.01.


class Figures(msgspec.Struct, frozen=True, kw_only=True):
    """One version on a test set."""

    accuracy: float | None = None  # Over the examples that have a label.
    errors: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """Stored as JSON, so new fields need defaults. It holds nothing of the examples' contents."""

    examples: int = 0
    own: Figures = Figures()
    baseline: Figures | None = None
    agreement: float | None = None
    changed: int = 0
    near_ties: int = 0
    method: str = ""  # How two answers were compared.
    nan_outputs: tuple[str, ...] = ()  # Wholly NaN on invented input, unlike the baseline's.


class Difference(msgspec.Struct, frozen=True, kw_only=True):
    """An example that is worth showing. All but `picture` is plain text."""

    place: str
    verdict: str  # failed, changed, near tie, wrong or same.
    input: str = ""
    picture: str = ""  # A data: URL.
    expected: str = ""
    before: str = ""
    after: str = ""
    score: float | None = None  # How far the two answers agree.


class Gate(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    test_set: Annotated[str, msgspec.Meta(pattern=r"\A[\w.-]{1,100}\Z")]
    min_accuracy: Share | None = None
    max_accuracy_drop: Share | None = None
    min_agreement: Share | None = None

    @property
    def needs_labels(self) -> bool:
        return (self.min_accuracy, self.max_accuracy_drop) != (None, None)

    def objections(self, result: Result) -> list[str]:
        """A limit that refers to the live version holds nothing back while there is none."""
        accuracy, live, found = result.own.accuracy, result.baseline, []
        if self.needs_labels and accuracy is None:
            found.append(f"'{self.test_set}' has no labels, so its accuracy is not known.")
        if accuracy is not None and accuracy + ROUNDING < (self.min_accuracy or 0):
            found.append(f"Its accuracy is {accuracy:.1%}, below {self.min_accuracy:.1%}.")
        before, allowed = live and live.accuracy, self.max_accuracy_drop
        if accuracy is not None and before and allowed is not None:  # noqa: SIM102
            if before - accuracy > allowed + ROUNDING:
                found.append(
                    f"Its accuracy is {accuracy:.1%} and the live version's {before:.1%}, a drop "
                    f"of over {allowed:.1%}."
                )
        if live and self.min_agreement is not None:
            if result.agreement is None:
                found.append("None of its answers could be compared with the live version's.")
            elif result.agreement + ROUNDING < self.min_agreement:
                found.append(
                    f"It agrees with the live version on {result.agreement:.1%}, below "
                    f"{self.min_agreement:.1%}."
                )
        if not found and self.needs_labels and accuracy == 0:  # It cannot drop from nothing.
            found.append(f"It gets no example right. Are the labels in '{self.test_set}' its own?")
        if not found and result.examples == result.own.errors > 0:
            found.append("It failed on every example.")
        return found


def parse(given: object) -> Gate | None:
    """Raises `ValueError`."""
    if given is None or given == {}:
        return None
    try:
        gate = msgspec.convert(given, Gate)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`$.", "`").replace(" - at ", " at ")[:300]
        raise ValueError(f"{reason}. Write it as {_FORM}, with shares from 0 to 1.") from None
    if not gate.needs_labels and gate.min_agreement is None:
        raise ValueError("Give at least one of min_accuracy, max_accuracy_drop and min_agreement.")
    return gate

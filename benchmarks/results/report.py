"""A run's results: tables to read, a chart, and JSON that keeps every round."""

import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version

import msgspec
import openvino as ov

from benchmarks import CACHE
from benchmarks.results import chart
from benchmarks.results.table import Table


class Record:
    """It is saved after every benchmark, so one that fails loses none before it."""

    def __init__(self, *, rounds: int, seconds: int) -> None:
        self.folder = CACHE / "results" / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        self._tables: list[Table] = []
        cpu = ov.Core().get_property("CPU", "FULL_DEVICE_NAME").strip()
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        self._conditions = [
            ("Hardware", f"{cpu}, {len(os.sched_getaffinity(0))} logical cores, {memory:.0f} GiB"),
            (
                "Default precision",
                ov.Core().get_property("CPU", "INFERENCE_PRECISION_HINT").to_string(),
            ),
            ("System", platform.platform()),
            ("Python", platform.python_version()),
            ("OpenVINO", version("openvino")),
            ("Vinoteca", version("vinoteca")),
            ("Rounds", f"{rounds} of {seconds} s"),
        ]

    def add(self, tables: list[Table]) -> None:
        self._tables += tables
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "tables.md").write_text(self.markdown() + "\n", "utf-8")
        content = {"conditions": dict(self._conditions), "tables": self._tables}
        (self.folder / "rounds.json").write_bytes(msgspec.json.encode(content))
        if ratios := [ratio for table in self._tables for ratio in table.ratios]:
            (self.folder / "ratios.svg").write_text(chart.draw(ratios), "utf-8")

    def markdown(self) -> str:
        conditions = Table("Conditions", ("", ""), self._conditions)
        return "\n\n".join(table.markdown() for table in [*self._tables, conditions])

"""The template context for a tuning's trials."""

import json
from typing import Any

from registry.models import Tuning
from registry.tuning.knobs import describe
from registry.tuning.plot import Series, lay_out
from registry.tuning.records import ANSWER_TOKENS, Trial
from registry.tuning.search import best_point

_ROLES = ("other", "baseline", "winner")  # The last is drawn on top.


def present(tuning: Tuning) -> dict[str, Any]:
    order, winner, info = tuning.order, tuning.winner, tuning.job.version.info

    def series(trial: Trial) -> Series:
        role = "winner" if trial.changes == winner else "other" if trial.changes else "baseline"
        return Series(describe(tuning.baseline, trial.changes), role, trial.points)

    rows = [(t, series(t), best_point(order, t) if t.points else None) for t in tuning.trials]
    curves = [each for trial, each, _ in rows if not trial.recheck]
    keys = json.dumps(tuning.for_config_file, indent=2)[1:-1]
    return {
        "tuning": tuning,
        "job": tuning.job,
        "rows": rows,
        "plot": lay_out(order, sorted(curves, key=lambda each: _ROLES.index(each.role))),
        "winner": winner and describe(tuning.baseline, winner),
        "keys": "\n".join(line[2:] for line in keys.splitlines() if line),
        "has_rest": len(tuning.remaining) > len(tuning.for_config_file),
        "answer_tokens": ANSWER_TOKENS if info and info.generation else 0,
    }

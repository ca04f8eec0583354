"""Checking a whole store, and rebuilding what can be made again from its archive."""

from memengine.doctor.examine import examine
from memengine.doctor.findings import Diagnosis, Finding
from memengine.doctor.repair import finish_work, mend
from memengine.engine import Engine
from memengine.models import Progress

__all__ = ["Diagnosis", "Finding", "doctor"]


def doctor(engine: Engine, repair: bool, progress: Progress) -> Diagnosis:
    before = examine(engine, progress)
    if not repair or not (before.damage or before.pending):
        return before
    failures = mend(engine, before.damage) + finish_work(engine, progress)
    after = examine(engine, progress)
    repaired = [finding for finding in before.damage if finding not in after.damage]
    return after.model_copy(update={"repaired": repaired, "failures": list(dict.fromkeys(failures))})

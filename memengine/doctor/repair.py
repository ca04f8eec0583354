"""Taking out what is damaged, and doing the work that this leaves. A step that fails holds up no other."""

from collections.abc import Callable, Iterable
from functools import partial

from memengine.doctor.examine import keyword_damage
from memengine.doctor.findings import Finding
from memengine.engine import Engine
from memengine.errors import MemengineError, StoreError
from memengine.models import Progress
from memengine.store import archive, checks, keywords
from memengine.store.checks import Rule
from memengine.store.database import Database, transaction
from memengine.work.worker import Steps


def mend(engine: Engine, damage: list[Finding]) -> list[str]:
    """Returns why steps failed."""
    parts, database = {finding.part for finding in damage}, engine.database
    steps: list[Callable[[], object]] = []
    if "keywords" in parts:  # first, as other steps write to it; what fails now is tried again after them
        _attempt([partial(_mend_keywords, database)])
    if "archive" in parts:
        steps.append(partial(_mend_file, database))
    if parts - {"chroma"}:
        steps += [partial(_restore, database, rule) for rule in checks.RULES]
        steps.append(partial(_mend_keywords, database))
    if "chroma" in parts:
        steps.append(engine.chroma.start_again)
    return _attempt(steps)


def finish_work(engine: Engine, progress: Progress) -> list[str]:
    """A flush of every namespace. Returns why steps failed."""

    def run(steps: Steps) -> None:
        engine.worker.submit(steps).result()

    try:
        with engine.database.read() as db:
            work = [engine.work(name, finish=True, progress=progress) for name in archive.namespaces(db)]
    except StoreError as error:
        return [str(error)]
    return _attempt(partial(run, steps) for steps in [*work, engine.chroma.sync(progress)])


def _attempt(steps: Iterable[Callable[[], object]]) -> list[str]:
    failures = []
    for step in steps:
        try:
            step()
        except MemengineError as error:
            failures.append(str(error))
        except (ValueError, TypeError, KeyError) as error:
            failures.append(f"A row of the store is garbled ({error}). Restore the store from a backup.")
    return failures


def _mend_keywords(database: Database) -> None:
    if keyword_damage(database):
        with database.exclusive() as db:
            keywords.rebuild(db)


def _mend_file(database: Database) -> None:
    with database.exclusive() as db, transaction(db):
        checks.restore_definitions(db)
        if checks.file_faults(db):
            checks.rebuild_sql_indexes(db)


def _restore(database: Database, rule: Rule) -> None:
    if rule.restore:
        with database.write() as db:
            if found := rule.find(db):
                rule.restore(db, found)

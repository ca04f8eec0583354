"""Making the entries again from the archive and the summaries, when the analyser has changed."""

from memengine.store import archive, entries
from memengine.store.database import Connection, Database, bump_revision, get_meta, set_meta
from memengine.store.rows import Session, read_item
from memengine.text.terms import ANALYSER_VERSION


def refresh_entries(database: Database) -> None:
    with database.read() as db:
        if get_meta(db, "analyser") == ANALYSER_VERSION:
            return
    with database.write() as db:
        if get_meta(db, "analyser") != ANALYSER_VERSION:
            db.execute("DELETE FROM entries")
            for row in db.execute("SELECT key, namespace, name FROM sessions").fetchall():
                _index_session(db, Session(*row))
            set_meta(db, "analyser", ANALYSER_VERSION)
            bump_revision(db)


def _index_session(db: Connection, session: Session) -> None:
    for stored in archive.messages(db, session):
        entries.add_message(db, session, stored)
    for summary in db.execute("SELECT * FROM summaries WHERE session = ? AND generation = 1", (session.key,)):
        block = list(archive.between(db, session.key, summary["first_message"], summary["last_message"]))
        by_id = {stored.message.id: stored for stored in block}
        rows = db.execute("SELECT * FROM items WHERE summary = ? ORDER BY key", (summary["key"],))
        items = {row["key"]: read_item(db, row) for row in rows}
        for key, item in items.items():
            entries.add_item(db, session, key, item, by_id[item.message_ids[-1]])
        entries.record_dropped(db, block, list(items.values()))

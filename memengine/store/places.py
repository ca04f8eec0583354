"""Which session a stamp or a message id belongs to."""

from memengine.store import archive
from memengine.store.database import Connection


def session_of_stamp(db: Connection, namespace: str, stamp: str) -> str | None:
    row = db.execute(
        "SELECT s.name FROM summaries u CROSS JOIN sessions s ON s.key = u.session "
        "WHERE u.stamp = ? AND s.namespace = ?",
        (stamp, archive.namespace_key(db, namespace)),
    ).fetchone()
    return row["name"] if row else None


def sessions_of_id(db: Connection, namespace: str, message_id: str) -> list[str]:
    rows = db.execute(
        "SELECT s.name FROM sessions s CROSS JOIN messages m ON m.session = s.key "
        "WHERE s.namespace = ? AND m.id = ? ORDER BY s.key",
        (archive.namespace_key(db, namespace), message_id),
    )
    return [row["name"] for row in rows]

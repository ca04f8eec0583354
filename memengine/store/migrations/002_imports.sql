-- These tables only save work or avoid a copy: the archive is whole without them.

-- The files of which every message is in the archive.
CREATE TABLE imports (
    key INTEGER PRIMARY KEY,
    namespace INTEGER NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    path TEXT NOT NULL,
    digest TEXT NOT NULL,                 -- of its bytes, and of all else that bears on how it is read
    format TEXT NOT NULL,
    messages INTEGER NOT NULL,
    UNIQUE (namespace, path)
);

CREATE TABLE import_sessions (
    import INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    UNIQUE (import, session)
);
CREATE INDEX import_sessions_by_session ON import_sessions (session);

CREATE TRIGGER imported_message_deleted AFTER DELETE ON messages BEGIN
    DELETE FROM imports WHERE key IN (SELECT import FROM import_sessions WHERE session = old.session);
END;
CREATE TRIGGER imported_session_deleted BEFORE DELETE ON sessions BEGIN
    DELETE FROM imports WHERE key IN (SELECT import FROM import_sessions WHERE session = old.key);
END;

-- What each conversation that its file did not name has held, so that it is known in a file of another name.
CREATE TABLE fingerprints (
    digest TEXT NOT NULL,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    PRIMARY KEY (digest, session)
) WITHOUT ROWID;
CREATE INDEX fingerprints_by_session ON fingerprints (session);

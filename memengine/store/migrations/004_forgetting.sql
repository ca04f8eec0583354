-- What was forgotten, so that an import does not bring it back. Hashes only: they outlive a purge.
CREATE TABLE forgotten (
    mark BLOB NOT NULL,                   -- of the namespace and the message
    session BLOB NOT NULL,                -- of the namespace and the session's name
    PRIMARY KEY (mark, session)
) WITHOUT ROWID;
CREATE INDEX forgotten_by_session ON forgotten (session);

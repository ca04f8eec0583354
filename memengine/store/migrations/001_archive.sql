CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE namespaces (key INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE);

CREATE TABLE sessions (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace INTEGER NOT NULL REFERENCES namespaces,
    name TEXT NOT NULL,
    source TEXT,                          -- the file that it was first read from
    appended INTEGER NOT NULL DEFAULT 0,  -- how many ids the archive has assigned
    UNIQUE (namespace, name)
);

CREATE TABLE summaries (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    stamp TEXT NOT NULL,
    generation INTEGER NOT NULL,
    first_message INTEGER NOT NULL,
    last_message INTEGER NOT NULL,
    text TEXT NOT NULL,
    dropped TEXT NOT NULL,                -- JSON list of terms
    summarizer TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    source_tokens INTEGER NOT NULL,
    share REAL NOT NULL                   -- the ratio then in force, times source_tokens
);
CREATE INDEX summaries_by_session ON summaries (session, first_message);
CREATE INDEX summaries_by_generation ON summaries (session, generation, first_message);
CREATE INDEX summaries_by_stamp ON summaries (stamp);

CREATE TABLE messages (
    key INTEGER PRIMARY KEY AUTOINCREMENT,  -- the order of arrival, never used twice
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id TEXT NOT NULL,
    role TEXT NOT NULL,
    name TEXT,
    timestamp TEXT,                       -- ISO 8601, in the zone that it was given in
    time REAL,                            -- the same, as epoch seconds
    summary INTEGER REFERENCES summaries ON DELETE SET NULL,
    tool_call_id TEXT,
    metadata TEXT,                        -- JSON, like tool_calls and extra
    tool_calls TEXT,
    extra TEXT,
    content TEXT,
    UNIQUE (session, id)
);
CREATE INDEX messages_by_session ON messages (session);
CREATE INDEX messages_by_summary ON messages (summary, session);

CREATE TABLE items (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    summary INTEGER NOT NULL REFERENCES summaries ON DELETE CASCADE,
    kind TEXT NOT NULL,
    speaker TEXT NOT NULL,
    timestamp TEXT,
    text TEXT NOT NULL
);
CREATE INDEX items_by_summary ON items (summary);

CREATE TABLE item_sources (
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    PRIMARY KEY (item, message)
) WITHOUT ROWID;
CREATE INDEX item_sources_by_message ON item_sources (message);

-- The message that each message of a fork was copied from.
CREATE TABLE origins (
    copy INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    original INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE
);
CREATE INDEX origins_by_original ON origins (original);

CREATE TABLE windows (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    budget INTEGER NOT NULL,
    settled INTEGER NOT NULL,
    state TEXT NOT NULL,                  -- JSON
    PRIMARY KEY (session, budget)
);

CREATE TABLE mailboxes (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    issued INTEGER NOT NULL               -- the last tombstone's number, which is never used twice
);

CREATE TABLE tombstones (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number INTEGER NOT NULL,
    stage TEXT NOT NULL,
    summary INTEGER REFERENCES summaries ON DELETE CASCADE,
    first_message INTEGER NOT NULL,
    last_message INTEGER NOT NULL,
    text TEXT NOT NULL,
    read INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, number)
);
CREATE INDEX tombstones_by_place ON tombstones (session, first_message);
CREATE INDEX tombstones_by_summary ON tombstones (summary);

-- Folds and windows quote summaries, so they go with them.
CREATE TRIGGER summary_deleted AFTER DELETE ON summaries WHEN old.generation = 1 BEGIN
    DELETE FROM windows WHERE session = old.session;
    DELETE FROM summaries WHERE last_message >= old.last_message AND key = (
        SELECT key FROM summaries WHERE session = old.session AND generation = 2
        AND first_message <= old.first_message ORDER BY first_message DESC LIMIT 1
    );
END;

-- Everything below is derived from the tables above.

-- What a search can return: a message (tier 'archive'), or an item, placed at its last source.
CREATE TABLE entries (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace INTEGER NOT NULL,
    tier TEXT NOT NULL,
    session INTEGER NOT NULL,
    message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    item INTEGER REFERENCES items ON DELETE CASCADE,
    time REAL,
    about_from REAL,                      -- the time that its "yesterday" or "last week" refers to
    about_until REAL,
    speaker TEXT NOT NULL,
    length INTEGER NOT NULL,              -- in terms
    traits INTEGER NOT NULL,
    embedded INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX entries_by_scope ON entries (namespace, tier);
CREATE INDEX entries_by_message ON entries (message);
CREATE INDEX entries_by_item ON entries (item) WHERE item IS NOT NULL;
CREATE INDEX entries_to_embed ON entries (namespace, tier) WHERE NOT embedded;

CREATE TABLE chunks (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    vector BLOB NOT NULL                  -- unit length, little-endian float16
);
CREATE INDEX chunks_by_entry ON chunks (entry);

-- Deleted chunks that Chroma may still hold.
CREATE TABLE stale_chunks (key INTEGER PRIMARY KEY);
CREATE TRIGGER chunk_deleted AFTER DELETE ON chunks BEGIN
    INSERT INTO stale_chunks VALUES (old.key);
END;

-- The terms of each entry, and of each message those that its summary left out. A rowid is an entry's key.
CREATE VIRTUAL TABLE keywords USING fts5 (terms, columnsize=0, tokenize="ascii tokenchars '+#-_./:@'");
CREATE VIRTUAL TABLE dropped USING fts5 (terms, columnsize=0, tokenize="ascii tokenchars '+#-_./:@'");
CREATE VIRTUAL TABLE keywords_postings USING fts5vocab (keywords, instance);
CREATE VIRTUAL TABLE dropped_postings USING fts5vocab (dropped, instance);
CREATE TRIGGER entry_deleted AFTER DELETE ON entries BEGIN
    DELETE FROM keywords WHERE rowid = old.key;
    DELETE FROM dropped WHERE rowid = old.key;
END;

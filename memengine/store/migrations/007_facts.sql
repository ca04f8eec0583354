-- The statements of a message that are worth keeping, and the items that a summariser worded itself. Derived.
CREATE TABLE facts (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace INTEGER NOT NULL,
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    text TEXT NOT NULL,
    digest TEXT NOT NULL,                 -- of the text
    kind TEXT NOT NULL,
    is_users INTEGER NOT NULL,
    quotes INTEGER NOT NULL,              -- whether it quotes the message before its own
    pinned INTEGER NOT NULL,
    corrects TEXT,                        -- the digest of the fact that the user corrected with it
    odds BLOB NOT NULL,                   -- a byte for each of the tagger's labels
    terms BLOB NOT NULL,                  -- hashes of its rarest terms
    vector BLOB                           -- int8, if there is a tagger for the store's model
);
CREATE INDEX facts_by_namespace ON facts (namespace);
CREATE INDEX facts_by_entry ON facts (entry);
CREATE INDEX facts_by_digest ON facts (digest) WHERE vector IS NOT NULL;

-- An LLM's verdicts on whether a later fact replaces an earlier one, and the last fact that it has come to.
CREATE TABLE verdicts (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace INTEGER NOT NULL,
    earlier INTEGER NOT NULL REFERENCES facts ON DELETE CASCADE,
    later INTEGER NOT NULL REFERENCES facts ON DELETE CASCADE,
    replaces INTEGER NOT NULL
);
CREATE INDEX verdicts_by_namespace ON verdicts (namespace);
CREATE INDEX verdicts_by_earlier ON verdicts (earlier);
CREATE INDEX verdicts_by_later ON verdicts (later);
ALTER TABLE namespaces ADD COLUMN judged INTEGER NOT NULL DEFAULT 0;

-- The version of the reader that took an entry's facts. 0: none has yet.
ALTER TABLE entries ADD COLUMN reader INTEGER NOT NULL DEFAULT 0;
CREATE INDEX entries_by_reader ON entries (namespace, reader);

-- A fact may quote the message before its own, so it is read again when that one goes or changes.
CREATE TRIGGER quoted_entry_deleted BEFORE DELETE ON entries WHEN old.item IS NULL BEGIN
    UPDATE entries SET reader = 0 WHERE item IS NULL AND message = (
        SELECT min(key) FROM messages WHERE session = old.session AND key > old.message
    ) AND EXISTS (SELECT 1 FROM facts WHERE entry = entries.key AND quotes);
    DELETE FROM facts WHERE quotes AND entry IN (SELECT key FROM entries WHERE item IS NULL AND message = (
        SELECT min(key) FROM messages WHERE session = old.session AND key > old.message
    ));
END;

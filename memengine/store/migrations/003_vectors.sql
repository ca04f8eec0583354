-- A hash of the text that the model read, so that the same text is not embedded again. Older chunks have none.
ALTER TABLE chunks ADD COLUMN digest BLOB;
CREATE INDEX chunks_by_digest ON chunks (digest);

-- The vectors of a reindex that is under way. They take the place of `chunks` once every entry has its own.
CREATE TABLE staged_chunks (
    key INTEGER PRIMARY KEY,
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    vector BLOB NOT NULL,
    digest BLOB NOT NULL
);
CREATE INDEX staged_chunks_by_entry ON staged_chunks (entry);
CREATE INDEX staged_chunks_by_digest ON staged_chunks (digest);

-- Each term once, for the look-up of near spellings.
CREATE VIRTUAL TABLE keywords_terms USING fts5vocab (keywords, row);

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

-- Two traits that entries of format 1 lack: 2048, it calls a tool; and 4096, that call edits a file.
UPDATE entries SET traits = traits | 2048 | 4096 * EXISTS (
    SELECT 1 FROM messages m, json_each(m.tool_calls) calls,
        json_each('["edit", "write", "patch", "replace", "insert"]') verbs
    WHERE m.key = entries.message AND (
        instr(lower(json_extract(calls.value, '$.function.name')), verbs.value)
        AND NOT instr(lower(json_extract(calls.value, '$.function.name')), 'todo')
        OR instr(json_extract(calls.value, '$.function.arguments'), '*** Begin Patch')
    )
) WHERE item IS NULL AND message IN (SELECT key FROM messages WHERE tool_calls IS NOT NULL);

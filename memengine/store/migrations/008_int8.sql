-- A vector is a little-endian float32 scale and a signed byte for each dimension. `doctor` finds those that are garbled.
UPDATE chunks SET vector = int8_of_float16(vector) WHERE typeof(vector) = 'blob' AND length(vector) % 2 = 0;
UPDATE staged_chunks SET vector = int8_of_float16(vector) WHERE typeof(vector) = 'blob' AND length(vector) % 2 = 0;

-- A namespace's sessions in the order of their keys.
CREATE INDEX sessions_by_namespace ON sessions (namespace);

-- Dropped terms are looked up only for the few messages whose items are shown.
DROP TABLE IF EXISTS dropped_postings;

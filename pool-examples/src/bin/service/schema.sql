-- A reader then never waits for a writer, which is a wait that SQLite cannot interrupt.
PRAGMA journal_mode = WAL;

-- Filled only when it is made: a road from each town to each of the others.
CREATE TABLE IF NOT EXISTS roads AS
WITH towns(name) AS (
    VALUES ('Basel'), ('Gent'), ('Köln'), ('Lille'), ('Mainz'), ('Metz'), ('''s-Hertogenbosch')
)
SELECT here.name AS origin, there.name AS destination
FROM towns AS here JOIN towns AS there ON here.name <> there.name;

CREATE INDEX IF NOT EXISTS roads_by_origin ON roads (origin);

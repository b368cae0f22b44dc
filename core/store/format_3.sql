-- Makes format 3 of format 2. The migration also takes secrets out of the older rows.
CREATE TABLE written (path TEXT PRIMARY KEY, action TEXT NOT NULL, bytes INTEGER);

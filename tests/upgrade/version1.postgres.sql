CREATE TABLE tooldef_format (version integer PRIMARY KEY);
INSERT INTO tooldef_format VALUES (1);
CREATE TABLE tooldef_records (
    key text COLLATE "C" PRIMARY KEY,
    owner text NOT NULL,
    fingerprint text NOT NULL,
    until timestamptz NOT NULL,
    call text NOT NULL,
    result text
);
CREATE INDEX tooldef_unfinished ON tooldef_records (key) WHERE result IS NULL;
CREATE INDEX tooldef_expiry ON tooldef_records (until) WHERE result IS NOT NULL;

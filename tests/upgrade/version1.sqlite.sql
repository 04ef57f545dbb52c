CREATE TABLE tooldef_format (version INTEGER NOT NULL) STRICT;
INSERT INTO tooldef_format VALUES (1);
CREATE TABLE tooldef_records (
    key TEXT NOT NULL PRIMARY KEY,
    owner TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    until_us INTEGER NOT NULL,
    call TEXT NOT NULL,
    result TEXT
) STRICT;
CREATE INDEX tooldef_unfinished ON tooldef_records (key) WHERE result IS NULL;
CREATE INDEX tooldef_expiry ON tooldef_records (until_us) WHERE result IS NOT NULL;

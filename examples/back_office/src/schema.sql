CREATE TABLE IF NOT EXISTS orders (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    item TEXT NOT NULL,
    price TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS refunds (
    key TEXT PRIMARY KEY,
    order_id TEXT NOT NULL UNIQUE REFERENCES orders,
    amount TEXT NOT NULL,
    account TEXT NOT NULL
);

-- Runs that wait for a manager.
CREATE TABLE IF NOT EXISTS approvals (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    asker TEXT NOT NULL,
    conversation TEXT NOT NULL,
    run TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS audit (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
    tenant TEXT NOT NULL,
    entry TEXT NOT NULL
);

CREATE INDEX IF NOT EXISTS audit_by_tenant ON audit (tenant);

INSERT OR IGNORE INTO orders VALUES
    ('11111111-1111-4111-8111-111111111111', 'north', 'desk', '420.00'),
    ('22222222-2222-4222-8222-222222222222', 'north', 'lamp', '35.50'),
    ('33333333-3333-4333-8333-333333333333', 'south', 'chair', '180.00');

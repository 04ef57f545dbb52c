CREATE TABLE IF NOT EXISTS orders (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    item TEXT NOT NULL,
    cents INTEGER NOT NULL,
    card TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS refunds (
    order_id TEXT NOT NULL REFERENCES orders,
    cents INTEGER NOT NULL,
    card TEXT NOT NULL,
    why TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS audit (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
    tenant TEXT NOT NULL,
    entry TEXT NOT NULL
);

CREATE INDEX IF NOT EXISTS refunds_by_order ON refunds (order_id);
CREATE INDEX IF NOT EXISTS audit_by_tenant ON audit (tenant);

INSERT OR IGNORE INTO orders VALUES
    ('N-1', 'north', 'desk', 42000, 'Visa ending 4242'),
    ('N-2', 'north', 'lamp', 3550, 'Visa ending 1881'),
    ('N-3', 'north', 'shelf', 15000, 'Mastercard ending 4444'),
    ('S-1', 'south', 'chair', 18000, 'Visa ending 0341');

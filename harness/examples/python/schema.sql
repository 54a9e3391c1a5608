PRAGMA journal_mode = WAL;

CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    -- The newest fencing token that has claimed the order.
    fence INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE shipments (
    id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders,
    idempotency_key TEXT UNIQUE
);

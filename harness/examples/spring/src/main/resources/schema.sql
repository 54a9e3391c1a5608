CREATE TABLE orders (
    id BIGINT PRIMARY KEY,
    -- The newest fencing token that has claimed the order.
    fence BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE shipments (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id BIGINT NOT NULL REFERENCES orders,
    idempotency_key VARCHAR(40) UNIQUE
);

INSERT INTO orders (id) SELECT * FROM SYSTEM_RANGE(0, 999);

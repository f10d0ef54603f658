-- Instances that start together take turns here.
SELECT pg_advisory_xact_lock(1);

CREATE TABLE IF NOT EXISTS orders (
    id       text PRIMARY KEY,
    item     text NOT NULL,
    quantity integer NOT NULL
);

-- The sum of the orders for each item. An order that was applied twice, or only in part,
-- would show here.
CREATE TABLE IF NOT EXISTS totals (
    item     text PRIMARY KEY,
    quantity bigint NOT NULL
);

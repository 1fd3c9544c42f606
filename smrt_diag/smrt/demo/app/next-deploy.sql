-- The migration that is to be deployed next.
ALTER TABLE orders ADD COLUMN gift_note TEXT;
ALTER TABLE orders ADD COLUMN currency TEXT NOT NULL;
ALTER TABLE orders ADD COLUMN total REAL;
UPDATE orders SET total = total_cents / 100.0 WHERE total_cents >= 1000;
ALTER TABLE orders DROP COLUMN total_cents;

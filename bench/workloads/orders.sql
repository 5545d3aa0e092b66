-- Loads, indexes, rewrites and aggregates orders in an in-memory database.
-- usage: sqlite3 -cmd '.parameter set @scale SCALE' :memory: '.read orders.sql'

-- Parameters live in a temporary table, which the pragma drops.
CREATE TABLE settings AS SELECT @scale AS scale;
PRAGMA temp_store = MEMORY;

CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, amount INTEGER, details TEXT);
CREATE INDEX orders_by_customer ON orders(customer);

WITH RECURSIVE numbers(id, seed) AS (
  SELECT 1, 1
  UNION ALL
  SELECT id + 1, seed * 48271 % 2147483647 FROM numbers, settings WHERE id < 600 * scale)
INSERT INTO orders
SELECT id, 'customer' || (seed % (60 * scale)), seed % 9973,
       json_object('item', 'item' || (seed % 701), 'note', printf('%.*c', seed % 200, 'n'),
                   'sizes', json_array(seed % 7, seed % 11, seed % 13))
FROM numbers, settings;

UPDATE orders SET details = json_set(details, '$.shipped', upper(customer)) WHERE amount % 3 = 0;
DELETE FROM orders WHERE amount % 7 = 0;

CREATE TABLE customers AS
SELECT customer, sum(amount) AS total, group_concat(json_extract(details, '$.item')) AS items,
       count(DISTINCT amount % 10) AS kinds
FROM orders GROUP BY customer;

SELECT 'checksum ' || (
  (SELECT sum(place * (length(replace(items, 'item', '')) + kinds) % 1000003)
   FROM (SELECT items, kinds, rank() OVER (ORDER BY total, customer) AS place FROM customers))
  + (SELECT sum(size.value) FROM orders, json_each(orders.details, '$.sizes') AS size));

-- Work for the traced SQLite: inserts, indexes, triggers, joins, windows, JSON and text search.
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE, region TEXT, spent REAL DEFAULT 0);
CREATE TABLE purchase(id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customer, day TEXT, amount REAL, details TEXT);
CREATE TRIGGER spend AFTER INSERT ON purchase BEGIN
  UPDATE customer SET spent = spent + new.amount WHERE id = new.customer;
END;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)
INSERT INTO customer(name, region) SELECT printf('customer %x', i * 7919), char(65 + i % 5) FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 250)
INSERT INTO purchase(customer, day, amount, details)
SELECT 1 + i * 31 % 60, date('2020-01-01', '+' || (i * 13 % 365) || ' days'), i * 37 % 1000 / 7.0,
       json_object('item', 'part ' || (i % 17), 'count', i % 4) FROM n;
CREATE INDEX by_day ON purchase(day, amount);
ANALYZE;
SELECT region, count(*), round(avg(amount), 2) FROM purchase JOIN customer ON customer.id = customer GROUP BY 1;
SELECT name, rank() OVER (PARTITION BY region ORDER BY spent DESC) FROM customer ORDER BY 2, 1 LIMIT 10;
SELECT json_extract(details, '$.item'), sum(json_extract(details, '$.count')) FROM purchase GROUP BY 1;
SELECT strftime('%m', day), group_concat(DISTINCT customer) FROM purchase WHERE details LIKE '%part 1%' GROUP BY 1;
CREATE VIRTUAL TABLE notes USING fts5(body);
INSERT INTO notes SELECT name || ' bought ' || details FROM purchase JOIN customer ON customer.id = customer LIMIT 80;
SELECT highlight(notes, 0, '[', ']') FROM notes WHERE notes MATCH 'part AND 3' ORDER BY rank LIMIT 5;
DELETE FROM purchase WHERE amount < (SELECT avg(amount) FROM purchase) / 2;
ALTER TABLE customer RENAME COLUMN spent TO total;
VACUUM;
PRAGMA integrity_check;

-- SPDX-License-Identifier: GPL-2.0-only
-- Work for SQLite: scatters @rows numbers over groups, then sorts and counts them.
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < @rows)
SELECT count(*), sum(size * size)
FROM (SELECT count(*) AS size FROM numbers GROUP BY n * 7919 % 1009);

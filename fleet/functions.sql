-- The fleet's hottest functions, by service, and on how many hosts each ran.
SELECT
	`labels.service` AS service,
	event,
	stack[1] AS function,
	dsos[1] AS binary,
	sum(period) AS weight,
	count() AS samples,
	uniqExact(host) AS hosts
FROM sonde.samples FINAL
GROUP BY service, event, function, binary
ORDER BY weight DESC
LIMIT 100

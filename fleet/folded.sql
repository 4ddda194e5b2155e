-- Stacks for `sonde flame --folded -`. Narrow it in the WHERE clause, by time, host or label.
-- The format has no quoting, so a name must lose its semicolons and control characters.
SELECT concat(
	arrayStringConcat(
		arrayMap(name -> replaceRegexpAll(replaceAll(name, ';', ':'), '[[:cntrl:]]', '?'),
			 arrayConcat([comm], reverse(stack))),
		';'),
	' ',
	toString(sum(period)))
FROM sonde.samples FINAL
WHERE event LIKE 'cpu-clock%' OR event LIKE 'cycles%'
GROUP BY comm, stack
FORMAT TabSeparatedRaw

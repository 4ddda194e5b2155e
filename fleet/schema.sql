-- Run on every server of the cluster, which the server's configuration must call "sonde".
CREATE DATABASE IF NOT EXISTS sonde;

-- A row for each sample, with the members of `sonde export --format jsonl`. Add a column
-- `labels.KEY`, to both tables, for each other --label that you use.
--
-- The sorting key identifies a sample, so a file that is loaded twice leaves the same rows twice,
-- and they merge into one. Query with FINAL to see them merged at once.
CREATE TABLE IF NOT EXISTS sonde.local_samples (
	host String,
	unix_time UInt64,
	time UInt64,
	comm String,
	pid Int32,
	tid Int32,
	event String,
	state String,
	period UInt64,
	stack Array(String),
	dsos Array(String),
	`labels.service` String,
	`labels.version` String
) ENGINE = ReplacingMergeTree
PARTITION BY toDate(toDateTime(intDiv(unix_time, 1000000000)), 'UTC')
ORDER BY (host, unix_time, time, tid, event, state);

-- Sharding by host sends both copies of a row to the same server.
CREATE TABLE IF NOT EXISTS sonde.samples AS sonde.local_samples
ENGINE = Distributed(sonde, sonde, local_samples, cityHash64(host));

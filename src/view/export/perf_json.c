#include "view/export/perf_json.h"

#include <time.h>

#include "base/json.h"
#include "process/place.h"

struct perf_json {
	struct consumer consumer;
	struct json json;
	uint64_t samples;
};

/** Each member and each closing bracket has a line, with a tab for each level. */
static struct json *on_new_line(struct json *json, bool closes)
{
	static const char *const breaks[] = {
		"\n", "\n\t", "\n\t\t", "\n\t\t\t", "\n\t\t\t\t", "\n\t\t\t\t\t",
	};

	json->line_break = breaks[json->depth - closes];
	return json;
}

#define LINE(json) on_new_line(json, false)

static void close_on_new_line(struct json *json, char bracket)
{
	json_close(on_new_line(json, true), bracket);
}

static void write_header(struct json *json, struct replay *replay)
{
	const struct reader_info *info = reader_info(replay->reader);
	const struct header *header = replay->source.header;
	const struct recorded_host *host = &header->host;
	struct tm utc = {};
	char date[64] = "";

	if (gmtime_r(&(time_t){ info->modified }, &utc))
		strftime(date, sizeof(date), "%FT%TZ", &utc);
	json_open(LINE(json), "headers", '{');
	json_unsigned(LINE(json), "header-version", 1);
	json_quoted(LINE(json), "captured-on", date);
	json_unsigned(LINE(json), "data-offset", info->data_offset);
	json_unsigned(LINE(json), "data-size", info->data_size);
	json_unsigned(LINE(json), "feat-offset", info->data_offset + info->data_size);
	json_quoted(LINE(json), "hostname", host->name ?: "");
	json_quoted(LINE(json), "os-release", host->os_release ?: "");
	json_quoted(LINE(json), "arch", host->arch ?: "");
	json_quoted(LINE(json), "cpu-desc", host->cpu_description ?: "");
	json_quoted(LINE(json), "cpuid", host->cpu_id ?: "");
	json_unsigned(LINE(json), "nrcpus-online", host->cpus_online);
	json_unsigned(LINE(json), "nrcpus-avail", host->cpus_available);
	if (header->clock.wall_ns) {
		json_unsigned(LINE(json), "clockid", header->clock.clockid);
		json_unsigned(LINE(json), "clock-time", header->clock.clock_ns);
		json_unsigned(LINE(json), "real-time", header->clock.wall_ns);
	}
	json_quoted(LINE(json), "perf-version", header->tool_version ?: "");
	json_open(LINE(json), "cmdline", '[');
	vec_for_each(word, &header->command_line)
		json_quoted(LINE(json), NULL, *word);
	close_on_new_line(json, ']');
	close_on_new_line(json, '}');
}

static void write_frame(struct json *json, struct place place)
{
	const char *function = place_holder(&place).function;

	json_open(LINE(json), NULL, '{');
	text_add(json_next(LINE(json), "ip"), "\"0x");
	text_hex(json->out, place.address, 0);
	text_char(json->out, '"');
	if (function)
		json_quoted(LINE(json), "symbol", function);
	if (function && place.binary)
		json_quoted(LINE(json), "dso", place.binary->name);
	close_on_new_line(json, '}');
}

static struct error *write_sample(struct consumer *consumer, const struct observation *seen)
{
	struct perf_json *writer = container_of(consumer, struct perf_json, consumer);
	const struct sample *sample = seen->sample;
	const struct space *space = &seen->task.space;
	struct json *json = &writer->json;

	writer->samples++;
	json_open(LINE(json), NULL, '{');
	json_unsigned(LINE(json), "timestamp", sample->time);
	json_signed(LINE(json), "pid", sample->pid);
	json_signed(LINE(json), "tid", sample->tid);
	json_signed(LINE(json), "cpu", sample->cpu);
	json_quoted(LINE(json), "comm", seen->task.comm);
	json_open(LINE(json), "callchain", '[');
	if (!seen->chain.length)
		write_frame(json, place_at(space, sample->cpumode, sample->ip, false, NULL));
	for (struct chain_frame at = chain_start(seen->chain, sample->cpumode); chain_next(&at);)
		write_frame(json,
			    place_at(space, at.cpumode, at.address, at.is_return_address, NULL));
	close_on_new_line(json, ']');
	close_on_new_line(json, '}');
	return json->out->errnum ? text_flush(json->out) : NULL;
}

struct error *perf_json_write(struct text *out, struct replay *replay, uint64_t *samples)
{
	struct perf_json writer = { { .sample = write_sample }, { out, JSON_SPACED } };
	struct json *json = &writer.json;

	json_open(json, NULL, '{');
	json_unsigned(LINE(json), "linux-perf-json-version", 1);
	write_header(json, replay);
	json_open(LINE(json), "samples", '[');
	TRY(source_run(&replay->source, &writer.consumer));
	close_on_new_line(json, ']');
	close_on_new_line(json, '}');
	*samples = writer.samples;
	return text_flush(out);
}

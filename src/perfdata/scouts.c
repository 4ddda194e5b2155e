#include "perfdata/scouts.h"

#include <stdatomic.h>

#include "base/file.h"
#include "base/workers.h"
#include "perfdata/stream.h"

#define REGION_SIZE ((uint64_t)8 << 20)

struct scouting {
	int fd;
	uint64_t begin, end, longest;
	VEC(struct sample_stretches) by_region;
	atomic_size_t next_region;
};

static bool looks_like_sample(const struct record *record)
{
	return record->type == PERF_RECORD_SAMPLE && record->size > sizeof(*record) &&
	       !(record->size % sizeof(uint64_t));
}

/** The first place from @from on that looks like the start of a sample; else the end. */
static uint64_t guess_start(const struct scouting *scouting, uint64_t from,
			    union record_buffer *room)
{
	ssize_t got = pread_full(scouting->fd, room, sizeof(*room), (off_t)from);

	for (ssize_t at = 0; at + (ssize_t)sizeof(struct record) <= got; at += sizeof(uint64_t))
		if (looks_like_sample((const void *)((const char *)room + at)))
			return from + at;
	return scouting->end;
}

static struct error *scout_region(struct scouting *scouting, struct stream *stream, size_t region)
{
	uint64_t from = scouting->begin + region * REGION_SIZE, until = from + REGION_SIZE;

	stream_start(stream, scouting->fd, guess_start(scouting, from, stream->aligned),
		     scouting->end);
	while (stream_position(stream) < until) {
		struct sample_stretch stretch = { stream_position(stream),
						  stream_position(stream) };
		const struct record *record = NULL;

		while (stretch.end < min(until, stretch.begin + scouting->longest) &&
		       (stream_next_sample(stream) || stream_leap_over_sample(stream) ||
			((record = stream_next(stream)) && record->type == PERF_RECORD_SAMPLE))) {
			stretch.end = stream_position(stream);
			stretch.count++;
		}
		if (stretch.count)
			TRY(vec_push(&scouting->by_region.items[region], stretch));
		if (stream->state != STREAM_READING)
			break;
	}
	return NULL;
}

static struct error *scout_regions(void *context, unsigned worker)
{
	struct scouting *scouting = context;
	struct stream stream = { .can_seek = true };
	struct error *err = stream_init(&stream);

	for (size_t region; !err && (region = scouting->next_region++) < scouting->by_region.count;)
		err = scout_region(scouting, &stream, region);
	stream_deinit(&stream);
	return err;
}

struct error *scout_samples(int fd, uint64_t begin, uint64_t end, uint64_t longest,
			    struct sample_stretches *found)
{
	struct scouting scouting = { fd, begin, end, longest };
	size_t regions = (end - begin + REGION_SIZE - 1) / REGION_SIZE;
	unsigned workers = min((size_t)workers_available(), regions / 2);

	if (workers < 2)
		return NULL;
	struct error *err = vec_resize(&scouting.by_region, regions) ?:
				    workers_run(workers, scout_regions, &scouting);
	vec_for_each(stretches, &scouting.by_region) {
		err = err ?: vec_append(found, stretches->items, stretches->count);
		vec_deinit(stretches);
	}
	vec_deinit(&scouting.by_region);
	return err;
}

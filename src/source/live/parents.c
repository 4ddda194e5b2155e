#include "source/live/parents.h"

#include <errno.h>
#include <signal.h>

#include "capture/open/anchor.h"
#include "source/live/live.h"

static bool can_trade_periods(const struct capture *capture)
{
	vec_for_each(open, &capture->events)
		if (open->attr.inherit && (open->attr.freq || open->attr.sample_period > 1))
			return capture->tasks.count;
	return false;
}

static bool close_if_gone(void *context, const struct map_entry *entry)
{
	bool is_gone = kill((pid_t)entry->key, 0) && errno == ESRCH;

	if (is_gone)
		close((int)entry->value);
	return is_gone;
}

static struct error *anchor(struct parents *parents, int32_t tid)
{
	if (tid <= 0 || map_find(&parents->anchors, tid))
		return NULL;
	// The record of an exit can be lost.
	if (parents->anchors.count > 2 * parents->living) {
		map_remove_if(&parents->anchors, close_if_gone, NULL);
		parents->living = parents->anchors.count;
	}
	int fd = anchor_open(tid);
	struct error *err = fd < 0 ? NULL : map_set(&parents->anchors, tid, fd);
	if (err)
		close(fd);
	return err;
}

static void release(struct parents *parents, int32_t tid)
{
	const struct map_entry *entry = map_find(&parents->anchors, (uint32_t)tid);

	if (!entry)
		return;
	close((int)entry->value);
	map_remove(&parents->anchors, (uint32_t)tid);
}

static struct error *see_task(struct instrument *instrument, struct live *live,
			      struct side_record *side)
{
	struct parents *parents = container_of(instrument, struct parents, instrument);

	if (side->type == PERF_RECORD_EXIT) {
		parents->has_seen_exit = true;
		release(parents, side->task.tid);
	}
	if (side->type == PERF_RECORD_FORK && parents->has_seen_exit &&
	    can_trade_periods(live->sampler.capture))
		return anchor(parents, side->task.parent_tid);
	return NULL;
}

struct instrument *parents_init(struct parents *parents)
{
	*parents = (struct parents){ { .see_task = see_task } };
	return &parents->instrument;
}

void parents_deinit(struct parents *parents)
{
	map_for_each(entry, &parents->anchors)
		close((int)entry->value);
	map_deinit(&parents->anchors);
}

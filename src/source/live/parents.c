#include "source/live/parents.h"

#include "capture/open/anchor.h"
#include "source/live/live.h"
#include "system/task.h"

static bool can_trade_periods(const struct capture *capture)
{
	vec_for_each(open, &capture->events)
		if (open->attr.inherit && (open->attr.freq || open->attr.sample_period > 1))
			return capture->tasks.count;
	return false;
}

static void anchor(struct parents *parents, pid_t tid)
{
	if (map_find(&parents->anchors, tid))
		return;
	int fd = anchor_open(tid);
	SCOPED(error) struct error *err = fd < 0 ? NULL : map_set(&parents->anchors, tid, fd);
	if (err)
		close(fd);
}

static bool anchor_parent_if_gone(void *parents, const struct map_entry *child)
{
	if (!task_is_gone((pid_t)child->key))
		return false;
	anchor(parents, (pid_t)child->value);
	return true;
}

static bool close_if_gone(void *unused, const struct map_entry *anchored)
{
	if (!task_is_gone((pid_t)anchored->key))
		return false;
	close((int)anchored->value);
	return true;
}

static struct error *see_birth(struct parents *parents, const struct side_task *task)
{
	// An exit's record can be lost, or be read before the birth's.
	if (parents->of_child.count > 2 * parents->living) {
		map_remove_if(&parents->of_child, anchor_parent_if_gone, parents);
		map_remove_if(&parents->anchors, close_if_gone, NULL);
		parents->living = parents->of_child.count;
	}
	return map_set(&parents->of_child, task->tid, task->parent_tid);
}

static void see_exit(struct parents *parents, uint32_t tid)
{
	const struct map_entry *child = map_find(&parents->of_child, tid);

	if (child)
		anchor(parents, (pid_t)child->value);
	map_remove(&parents->of_child, tid);

	const struct map_entry *anchored = map_find(&parents->anchors, tid);
	if (anchored)
		close((int)anchored->value);
	map_remove(&parents->anchors, tid);
}

static struct error *see_task(struct instrument *instrument, struct live *live,
			      struct side_record *side)
{
	struct parents *parents = container_of(instrument, struct parents, instrument);

	if (side->type == PERF_RECORD_EXIT)
		see_exit(parents, side->task.tid);
	if (side->type == PERF_RECORD_FORK && side->task.tid > 0 && side->task.parent_tid > 0 &&
	    can_trade_periods(live->sampler.capture))
		return see_birth(parents, &side->task);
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
	map_deinit(&parents->of_child);
}

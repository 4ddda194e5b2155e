#include "analysis/tasks/tasks.h"

#include "process/ranges.h"

void task_tree_deinit(struct task_tree *tree)
{
	vec_for_each(task, &tree->tasks)
		ranges_release(task->mappings);
	vec_deinit(&tree->tasks);
	vec_deinit(&tree->order);
	map_deinit(&tree->by_tid);
}

/** With @is_new, an earlier task of that number has ended. */
static struct error *find_task(struct task_tree *tree, int32_t pid, int32_t tid, bool is_new,
			       uint32_t *position)
{
	uint32_t leader = NO_TASK;

	if (pid != tid)
		TRY(find_task(tree, pid, pid, false, &leader));
	const struct map_entry *known = is_new ? NULL : map_find(&tree->by_tid, (uint32_t)tid);
	*position = known ? known->value : tree->tasks.count;
	if (known)
		return NULL;
	TRY(vec_push(&tree->tasks,
		     (struct known_task){ pid, tid, -1, .leader = pid != tid ? leader : *position,
					  .parent = NO_TASK, .first_child = NO_TASK,
					  .next_sibling = NO_TASK }));
	return map_set(&tree->by_tid, (uint32_t)tid, *position);
}

/** The machine forgets a task that ends, so its name and its mappings are taken as they change. */
static struct error *update_task(struct task_tree *tree, int32_t pid, int32_t tid, bool is_new,
				 uint64_t time, uint32_t *position)
{
	struct task now;

	TRY(find_task(tree, pid, tid, is_new, position));
	machine_peek_task(tree->source->machine, pid, tid, time, &now);
	struct known_task *task = &tree->tasks.items[*position];
	struct known_task *leader = &tree->tasks.items[task->leader];
	struct mapped_range *earlier = leader->mappings;
	task->comm = now.comm;
	leader->comm = leader->comm ?: now.process_comm;
	leader->mappings = ranges_share((struct mapped_range *)now.space.user);
	ranges_release(earlier);
	return NULL;
}

static struct error *on_fork(struct task_tree *tree, const struct side_task *fork, uint64_t time)
{
	uint32_t parent = NO_TASK, child;

	// Of a task that was there before the recording, the parent may be unknown.
	if (fork->parent_tid > 0 && fork->parent_tid != fork->tid)
		TRY(update_task(tree, fork->parent_pid, fork->parent_tid, false, time, &parent));
	TRY(update_task(tree, fork->pid, fork->tid, true, time, &child));
	tree->tasks.items[child].parent = parent;
	tree->tasks.items[child].parent_tid = parent == NO_TASK ? -1 : fork->parent_tid;
	return NULL;
}

static struct error *on_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct task_tree *tree = container_of(consumer, struct task_tree, consumer);
	const struct side_record *side = seen->side;
	uint32_t position;

	if (side->type == PERF_RECORD_FORK)
		return on_fork(tree, &side->task, side->time);
	if (side->type == PERF_RECORD_COMM)
		return update_task(tree, side->comm.pid, side->comm.tid, false, side->time,
				   &position);
	if (!seen->mapping || seen->mapping->is_kernel)
		return NULL;
	return update_task(tree, side->mmap.pid, side->mmap.tid, false, side->time, &position);
}

/** A parent always comes before its children, so there is no cycle. */
static struct error *put_in_order(struct task_tree *tree)
{
	struct known_task *tasks = tree->tasks.items;
	uint32_t at = NO_TASK;

	for (uint32_t i = tree->tasks.count; i--;) {
		uint32_t *first = tasks[i].parent == NO_TASK ? &at :
							       &tasks[tasks[i].parent].first_child;
		tasks[i].next_sibling = *first;
		*first = i;
	}
	while (at != NO_TASK) {
		TRY(vec_push(&tree->order, at));
		if (tasks[at].parent != NO_TASK)
			tasks[at].depth = tasks[tasks[at].parent].depth + 1;
		if (tasks[at].first_child != NO_TASK) {
			at = tasks[at].first_child;
			continue;
		}
		while (tasks[at].next_sibling == NO_TASK && tasks[at].parent != NO_TASK)
			at = tasks[at].parent;
		at = tasks[at].next_sibling;
	}
	return NULL;
}

struct error *task_tree_read(struct task_tree *tree, struct source *source)
{
	uint32_t idle;

	tree->consumer = (struct consumer){ .side = on_side, .ignores_chains = true };
	tree->source = source;
	TRY(find_task(tree, 0, 0, true, &idle));
	tree->tasks.items[idle].comm = "swapper";
	TRY(source_run(source, &tree->consumer));
	return put_in_order(tree);
}

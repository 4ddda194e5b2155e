#include "unwind/kernel/layouts.h"

#include <sys/mman.h>

#include "process/machine.h"
#include "system/bpf.h"
#include "system/task.h"

#if HAVE_BPF
#define FEWEST_TO_SWEEP 64

struct mapped_code {
	uint64_t start, end, bias, time;
	struct binary *binary;
	bool was_asked_for;
};

struct laid_out {
	VEC(struct mapped_code) codes; // By address.
	uint64_t since;		       // Its fork or its last exec.
	bool is_published;
};

static void laid_out_destroy(struct laid_out *process)
{
	if (process)
		vec_deinit(&process->codes);
	free(process);
}

void layouts_deinit(struct layouts *layouts)
{
	map_for_each(entry, &layouts->by_pid)
		laid_out_destroy(entry->pointer);
	map_deinit(&layouts->by_pid);
}

static void withdraw(const struct layouts *layouts, struct laid_out *process, int32_t pid)
{
	if (process->is_published)
		bpf_map_delete_elem(layouts->published, &pid);
	process->is_published = false;
}

static bool has_ended(void *layouts, const struct map_entry *entry)
{
	struct laid_out *process = entry->pointer;

	if (process && !task_is_gone((pid_t)entry->key))
		return false;
	if (process)
		withdraw(layouts, process, (int32_t)entry->key);
	laid_out_destroy(process);
	return true;
}

// No record tells that the last thread of a process has gone, and any may be lost.
static void sweep(struct layouts *layouts)
{
	map_remove_if(&layouts->by_pid, has_ended, layouts);
	layouts->count_after_sweep = layouts->by_pid.count;
}

static struct laid_out *ensure_process(struct layouts *layouts, int32_t pid)
{
	return map_ensure_object(&layouts->by_pid, (uint32_t)pid, sizeof(struct laid_out));
}

/** Lay @code over the older mappings. With no .binary it only covers them. */
static struct error *lay_over(struct laid_out *process, struct mapped_code code, bool *has_changed)
{
	size_t at = count_at_most(process->codes.items, process->codes.count, end, code.start);

	while (at < process->codes.count && process->codes.items[at].start < code.end) {
		struct mapped_code *old = &process->codes.items[at], above = *old;
		if (old->time > code.time)
			return NULL;
		*has_changed = true;
		above.start = code.end;
		if (old->start < code.start)
			process->codes.items[at++].end = code.start;
		else
			vec_remove(&process->codes, at);
		if (above.start < above.end)
			TRY(lay_over(process, above, has_changed));
	}
	if (!code.binary)
		return NULL;
	*has_changed = true;
	TRY(vec_push(&process->codes, code));
	struct mapped_code *place = process->codes.items + at;
	memmove(place + 1, place, (process->codes.count - 1 - at) * sizeof(code));
	*place = code;
	return NULL;
}

static struct error *apply_mapping(struct layouts *layouts, const struct side_record *side)
{
	const struct side_mmap *mmap = &side->mmap;
	struct mapped_code code = { mmap->start, mmap->start + mmap->length, .time = side->time };
	bool has_changed = false;

	if (mmap->pid <= 0 || code.end <= code.start || code.end > FRAME_IS_EXACT)
		return NULL;
	struct laid_out *process = ensure_process(layouts, mmap->pid);
	TRY(check_memory(process));
	if (side->time && side->time < process->since)
		return NULL;
	if (mmap->prot & PROT_EXEC) {
		struct binary *binary;
		TRY(binaries_for_mapping(layouts->binaries, mmap, PERF_RECORD_MISC_USER, &binary));
		code.bias = mmap->start - binary_mapping_offset(binary, mmap);
		code.binary = is_made_at_run_time(mmap, binary) ? NULL : binary;
	}
	struct error *err = lay_over(process, code, &has_changed);
	if (has_changed)
		withdraw(layouts, process, mmap->pid);
	return err;
}

/** From @time on, the process has only what it has mapped since, and what @parent had by then. */
static struct error *start_anew(struct layouts *layouts, int32_t pid, uint64_t time,
				const struct laid_out *parent)
{
	struct laid_out *process = ensure_process(layouts, pid);
	bool has_changed;

	TRY(check_memory(process));
	if (time <= process->since)
		return NULL;
	process->since = time;
	withdraw(layouts, process, pid);
	for (size_t at = process->codes.count; at--;)
		if (process->codes.items[at].time < time)
			vec_remove(&process->codes, at);
	for (size_t at = 0; parent && at < parent->codes.count; at++)
		if (parent->codes.items[at].time <= time)
			TRY(lay_over(process, parent->codes.items[at], &has_changed));
	return NULL;
}

struct error *layouts_apply(struct layouts *layouts, const struct side_record *side)
{
	const struct side_task *task = &side->task;

	if (side->type == PERF_RECORD_MMAP2)
		return apply_mapping(layouts, side);
	if (side->type == PERF_RECORD_COMM && side->comm.is_exec && side->comm.pid > 0)
		return start_anew(layouts, side->comm.pid, side->time, NULL);
	if (side->type != PERF_RECORD_FORK || task->pid == task->parent_pid || task->pid <= 0)
		return NULL;
	TRY(start_anew(layouts, task->pid, side->time,
		       map_pointer(&layouts->by_pid, (uint32_t)task->parent_pid)));
	if (layouts->by_pid.count > 2 * layouts->count_after_sweep + FEWEST_TO_SWEEP)
		sweep(layouts);
	return NULL;
}

/** Of more mappings than fit, the kernel gets those that it has asked for. */
static void publish(struct layouts *layouts, struct laid_out *process, int32_t pid)
{
	struct code_layout layout = { hash_u64(++layouts->serial),
				      .is_whole = process->codes.count <= LAYOUT_SPANS };

	vec_for_each(code, &process->codes)
		if ((layout.is_whole || code->was_asked_for) && layout.count < LAYOUT_SPANS)
			layout.spans[layout.count++] = (struct code_span){
				code->start, code->bias,
				min(code->end - code->start, (uint64_t)UINT32_MAX), code->binary->id
			};
	layout.is_whole |= layout.count == LAYOUT_SPANS;
	for (size_t at = layout.count; at < LAYOUT_SPANS; at++)
		layout.spans[at].start = FRAME_IS_EXACT;
	process->is_published = !bpf_map_update_elem(layouts->published, &pid, &layout, BPF_ANY);
}

struct binary *layouts_publish(struct layouts *layouts, int32_t pid, uint64_t address,
			       uint64_t *offset)
{
	struct laid_out *process = pid > 0 ? ensure_process(layouts, pid) : NULL;

	if (!process)
		return NULL;
	size_t at = count_at_most(process->codes.items, process->codes.count, end, address);
	struct mapped_code *code = at < process->codes.count &&
						   process->codes.items[at].start <= address ?
					   &process->codes.items[at] :
					   NULL;
	bool is_missing = code && !code->was_asked_for && process->codes.count > LAYOUT_SPANS;
	if (code)
		code->was_asked_for = true;
	if (!process->is_published || is_missing)
		publish(layouts, process, pid);
	*offset = code ? address - code->bias : 0;
	return code ? code->binary : NULL;
}

void layouts_forget(struct layouts *layouts)
{
	sweep(layouts);
	map_for_each(entry, &layouts->by_pid) {
		struct laid_out *process = entry->pointer;
		for (size_t at = process->codes.count; at--;) {
			if (!process->codes.items[at].binary->is_forgotten)
				continue;
			vec_remove(&process->codes, at);
			withdraw(layouts, process, (int32_t)entry->key);
		}
	}
}
#endif

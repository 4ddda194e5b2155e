// The side of a watcher that follows the samples, in their order.
#include <inttypes.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/workers.h"
#include "process/jit/jit.h"
#include "runtime/watcher_state.h"
#include "system/namespaces.h"
#include "system/procfs.h"

#define NOTEWORTHY_PERCENT 1
// What a frame on the stack points to is read from the process, which soon moves or frees it. That
// matters most while it runs functions that are new to sonde.
#define HURRIED_NS (4 * NS_PER_MS)
#define HURRY_LASTS_NS (250 * NS_PER_MS)
#define ALERT_NS (20 * NS_PER_MS)
#define ALERT_LASTS_NS (2 * NS_PER_SECOND)

uint64_t watcher_patience(const struct watcher *watcher)
{
	uint64_t now = host_monotonic_ns();

	// The samples that threads make themselves may be rare, and each stand for much.
	if (watcher->threads_wait && watcher->hurried_at)
		return HURRIED_NS;
	return now < watcher->hurried_at + HURRY_LASTS_NS ? HURRIED_NS :
	       now < watcher->alerted_at + ALERT_LASTS_NS ? ALERT_NS :
							    UINT64_MAX;
}

static const struct glimpse *find_glimpse(struct watcher *watcher, const struct sample *sample,
					  struct interpreter **interpreter)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);

	*interpreter = interpreters_at(&watcher->interpreters, sample->pid, sample->time);
	if (!*interpreter || !(*interpreter)->runtime->name_frame)
		return NULL;
	if (watcher->uses_kernel)
		kernel_peeks_collect(watcher->kernel);
	return glimpses_take(&watcher->glimpses, sample, watcher_monotonic(watcher, sample->time));
}

static void stand_in(struct watcher *watcher, const struct glimpse *glimpse, struct sample *sample)
{
	size_t count = 0;

	for (uint64_t mask = sample->user_regs.mask; mask; mask &= mask - 1)
		watcher->registers[count++] = glimpse->registers[__builtin_ctzll(mask)];
	sample->user_regs.values = watcher->registers;
	sample->ip = glimpse->registers[arch_host()->ip_bit];
	sample->user_stack = glimpse->stack;
	sample->user_stack_size = glimpse->stack_size;
	sample->user_stack_capacity = STOPPED_STACK_ROOM;
	watcher->stood_in = sample;
	watcher->is_repeat = glimpse->stood_in > 1;
}

struct stack_reading {
	struct frame_reader reader;
	struct interpreter *interpreter;
};

static enum managed_step read_frame(struct frame_reader *reader, struct managed_frame *frame)
{
	struct interpreter *interpreter =
		container_of(reader, struct stack_reading, reader)->interpreter;
	return interpreter->runtime->read_frame(interpreter, frame);
}

static enum stack_end unwind_and_weave(struct watcher *watcher, struct unwinder *unwinder,
				       struct sample *sample, const struct space *space,
				       struct chain *chain)
{
	struct weaving *weaving = &watcher->weaving;
	if (weaving->glimpse && weaving->glimpse->registers)
		stand_in(watcher, weaving->glimpse, sample);
	enum stack_end end = unwind_sample(unwinder, sample, space, chain);
	if (end < STACK_COMPLETE)
		return end;
	weaving->space = space;
	weaving->native = *chain;
	weaving->stack_pointers = unwinder_stack_pointers(unwinder);
	weave(weaving);
	*chain = (struct chain){ weaving->entries, weaving->length };
	return end == STACK_COMPLETE && chain_is_truncated(*chain) ? STACK_CUT : end;
}

static void take_stock(struct watcher *watcher, const struct interpreter *interpreter,
		       struct sample *sample, const struct space *space, struct chain chain)
{
	uint64_t unknown = interpreter->unknown_frame;
	bool has_language = false, has_unknown = false;
	for (uint32_t at = 0; at < chain.length; at++) {
		has_language |= is_language_address(chain.entries[at]);
		has_unknown |= chain.entries[at] == unknown;
	}
	if (has_language && space->jit)
		jit_needs_no_names(space->jit);
	watcher->stacks += has_language;
	watcher->unknown_stacks += has_unknown;
	if (sample->cpumode == PERF_RECORD_MISC_USER && chain.length > 1 &&
	    is_language_address(chain.entries[1]))
		sample->ip = chain.entries[1];
}

enum stack_end watcher_unwind(struct watcher *watcher, struct unwinder *unwinder,
			      struct sample *sample, const struct space *space, struct chain *chain)
{
	struct interpreter *interpreter = NULL;

	watcher->stood_in = NULL;
	if (watcher->is_busy)
		watcher_settle(watcher);
	if (unlikely(watcher->has_interpreters))
		watcher->weaving.glimpse = find_glimpse(watcher, sample, &interpreter);
	if (likely(!interpreter))
		return unwind_sample(unwinder, sample, space, chain);
	watcher->weaving.interpreter = interpreter;
	const struct runtime *runtime = interpreter->runtime;
	struct stack_reading reading = { { read_frame }, interpreter };
	interpreter->sampled_at = watcher_monotonic(watcher, sample->time);
	if (!runtime->name_frame) {
		findings_trim(&interpreter->findings);
		watcher->alerted_at = interpreter->sampled_at;
	}
	unwinder_use_reader(unwinder, runtime->read_frame ? &reading.reader : NULL);
	enum stack_end end = runtime->name_frame ?
				     unwind_and_weave(watcher, unwinder, sample, space, chain) :
				     unwind_sample(unwinder, sample, space, chain);
	unwinder_use_reader(unwinder, NULL);
	if (!runtime->name_frame && interpreter->has_news) {
		interpreter->has_news = false;
		watcher->hurried_at = host_monotonic_ns();
	}
	take_stock(watcher, interpreter, sample, space, *chain);
	return end;
}

bool watcher_merge(struct watcher *watcher, const struct sample *sample, uint64_t *weight)
{
	if (likely(sample != watcher->stood_in) || !watcher->may_merge)
		return true;
	struct map_entry *dropped = map_ensure(&watcher->merged, sample->tid);

	watcher->stood_in = NULL;
	if (!dropped)
		return true;
	*weight += dropped->value;
	dropped->value = watcher->is_repeat ? *weight : 0;
	return !watcher->is_repeat;
}

void watcher_pass(struct watcher *watcher, const struct side_record *side)
{
	bool is_exit = side->type == PERF_RECORD_EXIT;

	if (!watcher->has_interpreters ||
	    !(is_exit || (side->type == PERF_RECORD_COMM && side->comm.is_exec)))
		return;
	SCOPED(vec) struct int_vec threads = {};
	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);
	pid_t pid = is_exit ? side->task.pid : side->comm.pid;

	if (is_exit) {
		glimpses_forget(&watcher->glimpses, side->task.tid,
				watcher_monotonic(watcher, side->time));
		map_remove(&watcher->merged, side->task.tid);
	}
	// The main thread may end before the others.
	if (is_exit && interpreters_at(&watcher->interpreters, pid, side->time) &&
	    (pid == side->task.tid || procfs_process_of(pid) < 0)) {
		error_destroy(procfs_threads(pid, &threads));
		if (threads.count <= 1 &&
		    interpreters_end(&watcher->interpreters, pid, side->time) &&
		    watcher->uses_kernel)
			kernel_peeks_watch(watcher->kernel, pid, NULL);
	}
	interpreters_forget(&watcher->interpreters, pid, side->time);
}

void watcher_see_sleeper(struct watcher *watcher, const struct sample *sample)
{
	char before[256], after[sizeof(before)], *rest;
	const char *path = PROC_PATH(sample->pid, "task/%d/syscall", sample->tid);
	uint64_t stack_pointer;

	watcher_settle(watcher);
	SCOPED(lock) pthread_mutex_t *held = lock(&watcher->lock);
	struct interpreter *interpreter = interpreters_at(&watcher->interpreters, sample->pid,
							  sample->time);
	if (!interpreter || !interpreter->runtime->name_frame ||
	    !sample_regs_get(&sample->user_regs, arch_host()->sp_bit, &stack_pointer) ||
	    !procfs_read_start(path, before, sizeof(before)))
		return;

	struct peek *peek = watcher_aim(watcher, interpreter, sample->tid);
	peek->inner_tid = procfs_inner_pid(sample->tid);
	peek->futex = strtol(before, &rest, 10) == SYS_futex ? strtoull(rest, NULL, 16) : 0;
	peek->result.began = peek->result.ended = watcher_monotonic(watcher, sample->time);
	peek->result.stack_pointer = stack_pointer;
	peek_from_outside(peek);
	SCOPED(free) struct glimpse *glimpse = glimpse_create(interpreter, peek, &peek->result, 0);
	if (rest != before && procfs_read_start(path, after, sizeof(after)) &&
	    !strcmp(before, after))
		glimpses_add(&watcher->glimpses, sample->tid, TAKE(glimpse));
}

void watcher_explain(const struct watcher *watcher)
{
	double percent = 100.0 * (double)watcher->unknown_stacks / (double)(watcher->stacks ?: 1);

	if (watcher->unknown_stacks)
		notice_at(
			watcher->notices,
			percent >= NOTEWORTHY_PERCENT ? NOTICE_WARNING : NOTICE_VERBOSE,
			"%" PRIu64 " of %" PRIu64
			" stacks (%.1f%%) have frames of their language that could not be read in time, and are marked as unknown",
			watcher->unknown_stacks, watcher->stacks, percent);
}

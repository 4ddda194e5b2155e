#include "analysis/syscalls/ptrace/stacks.h"

#include <sys/mman.h>

#include "arch/arch.h"
#include "binary/binaries.h"
#include "binary/kernel/kallsyms.h"
#include "process/jit/jit.h"
#include "runtime/watcher.h"
#include "system/remote.h"
#include "system/tracee.h"

enum { USUAL_COPY = 1 << 20, PROTECTION_ARGUMENT = 2 };

struct halted_stacks {
	struct stack_maker maker;
	struct source *source;
	struct watcher *watcher; // May be NULL.
	struct map described;	 // The processes whose mappings the machine has.
	const struct halted_thread *aim;
	const struct snapshot_sink *sink;
	struct recorded_event event; // What the unwinder takes its samples to be of.
	size_t room;
	uint8_t copy[];
};

/** Stores into @registers and .copy. */
static bool read_thread(struct halted_stacks *stacks, const struct halted_thread *thread,
			uint64_t registers[64], struct sample *sample)
{
	const struct arch *arch = arch_host();
	uint64_t by_bit[64] = {};
	size_t count = 0;

	if (!tracee_registers(thread->tid, by_bit))
		return false;
	for (uint64_t mask = arch->unwind_mask; mask; mask &= mask - 1)
		registers[count++] = by_bit[__builtin_ctzll(mask)];
	sample->event = &stacks->event;
	sample->ip = by_bit[arch->ip_bit];
	sample->user_regs = (struct sample_regs){ thread->is_narrow ? PERF_SAMPLE_REGS_ABI_32 :
								      PERF_SAMPLE_REGS_ABI_64,
						  arch->unwind_mask, registers };
	sample->user_stack = stacks->copy;
	sample->user_stack_capacity = stacks->room;
	sample->user_stack_size = remote_read_some(thread->tid, stacks->copy, stacks->room,
						   by_bit[arch->sp_bit]);
	return true;
}

static enum stack_end make_stack(struct stack_maker *maker, struct unwinder *unwinder,
				 struct sample *sample, const struct space *space,
				 struct chain *chain)
{
	struct halted_stacks *stacks = container_of(maker, struct halted_stacks, maker);
	struct sample whole = *sample;
	uint64_t registers[64];

	*chain = (struct chain){};
	if (!stacks->aim || !read_thread(stacks, TAKE(stacks->aim), registers, &whole))
		return STACK_ABSENT;
	if (!stacks->watcher)
		return unwind_sample(unwinder, &whole, space, chain);
	watcher_see_sleeper(stacks->watcher, &whole);
	return watcher_unwind(stacks->watcher, unwinder, &whole, space, chain);
}

struct error *halted_stacks_create(struct source *source, size_t size, bool with_runtimes,
				   struct halted_stacks **ret)
{
	size_t room = size ?: USUAL_COPY;
	struct halted_stacks *stacks = *ret = calloc(1, sizeof(*stacks) + room);
	TRY(check_memory(stacks));

	stacks->maker.make = make_stack;
	stacks->source = source;
	stacks->room = room;
	stacks->event.attr.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	source->stack_maker = &stacks->maker;
	return with_runtimes ? watcher_create_for_tracer(source->binaries, source->machine,
							 source->notices, &stacks->watcher) :
			       NULL;
}

void halted_stacks_destroy(struct halted_stacks *stacks)
{
	if (!stacks)
		return;
	if (stacks->watcher)
		watcher_explain(stacks->watcher);
	watcher_destroy(stacks->watcher);
	map_deinit(&stacks->described);
	free(stacks);
}

void halted_stacks_see(struct halted_stacks *stacks, const struct side_record *side)
{
	if (!stacks)
		return;
	if ((side->type == PERF_RECORD_COMM && side->comm.is_exec) ||
	    side->type == PERF_RECORD_EXIT)
		map_remove(&stacks->described, side->pid);
	if (stacks->watcher) {
		watcher_tell(stacks->watcher, side);
		watcher_pass(stacks->watcher, side);
	}
}

void halted_stacks_see_call(struct halted_stacks *stacks, const struct halted_thread *thread,
			    const struct syscall *syscall)
{
	if (stacks && syscall && thread->arguments[PROTECTION_ARGUMENT] & PROT_EXEC &&
	    (strstr(syscall->name, "mmap") || strstr(syscall->name, "mprotect")))
		map_remove(&stacks->described, thread->pid);
}

static struct error *take_mapping(void *context, const struct side_record *told)
{
	const struct halted_stacks *stacks = context;
	const struct source *source = stacks->source;
	struct side_record side = *told;

	if (side.type != PERF_RECORD_MMAP2)
		return NULL;
	if (!strcmp(side.mmap.path, "[vdso]") && !stacks->aim->is_narrow) {
		side.mmap.build_id = running_vdso_build_id();
	} else {
		jits_pin(machine_jits(source->machine), &side.mmap);
		TRY(binaries_pin(source->binaries, &side.mmap, 0));
	}
	return stacks->sink->take(stacks->sink->context, &side);
}

struct error *halted_stacks_aim(struct halted_stacks *stacks, const struct halted_thread *thread,
				const struct snapshot_sink *sink)
{
	struct task_vec one = { &(struct task_id){ thread->pid, thread->tid }, 1 };

	stacks->aim = thread;
	stacks->sink = sink;
	if (map_find(&stacks->described, thread->pid))
		return NULL;
	TRY(map_set(&stacks->described, thread->pid, true));
	return snapshot_tasks(&one, &(struct snapshot_options){ .code_mappings = true },
			      &(struct snapshot_sink){ take_mapping, stacks, sink->notices });
}

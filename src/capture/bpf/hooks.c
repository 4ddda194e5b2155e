#include "capture/bpf/hooks.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "system/bpf.h"

void hooks_deinit(struct hooks *hooks)
{
	fd_leave(&hooks->slots);
	fd_leave(&hooks->event);
}

#if HAVE_BPF
#define OLDEST_LINUX "5.17"

#define SET(to, value)                                                    \
	{                                                                 \
		BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_##to, .imm = (value) \
	}
#define MOVE(to, from)                                                    \
	{                                                                 \
		BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_##to, BPF_REG_##from \
	}
#define SET_MAP(to, fd)                                                    \
	{ BPF_LD | BPF_DW, BPF_REG_##to, BPF_PSEUDO_MAP_FD, .imm = (fd) }, \
	{                                                                  \
	}
#define SET_LOCAL(to)                                                \
	MOVE(to, 10),                                                \
	{                                                            \
		BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_##to, .imm = -8 \
	}
#define SKIP_IF(test, left, value, count)                                                    \
	{                                                                                    \
		BPF_JMP | BPF_##test | BPF_K, BPF_REG_##left, .off = (count), .imm = (value) \
	}
#define CALL(helper)                                         \
	{                                                    \
		BPF_JMP | BPF_CALL, .imm = BPF_FUNC_##helper \
	}
#define JUMP_TO(hooks, slot) MOVE(1, 6), SET_MAP(2, (hooks)->slots), SET(3, slot), CALL(tail_call)

struct error *hooks_init(struct hooks *hooks)
{
	bpf_silence();
	hooks->slots = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, sizeof(int), sizeof(int),
				      HOOK_SLOTS, NULL);
	hooks->event = bpf_map_create(BPF_MAP_TYPE_PERCPU_ARRAY, NULL, sizeof(int), sizeof(int), 1,
				      NULL);
	return hooks->slots < 0 || hooks->event < 0 ? bpf_refusal(OLDEST_LINUX) : NULL;
}

/** Written out, as opening an object would cost every recording a few milliseconds. */
static int load_jump(const struct hooks *hooks, unsigned number)
{
	// A stand-in takes the sample's call chain. Before Linux 6.3 that is ready only if the
	// event's own program has a call of bpf_get_stack(), so here is one that is never made.
	bool needs_chain = number != NO_STAND_IN;
	const struct bpf_insn take_chain = CALL(get_stack), nothing = SET(0, 0);
	const struct bpf_insn jump[] = {
		MOVE(6, 1),
		{ BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, .off = -8 },
		SET_MAP(1, hooks->event),
		SET_LOCAL(2),
		CALL(map_lookup_elem),
		SKIP_IF(JEQ, 0, 0, 19),
		{ BPF_LDX | BPF_MEM | BPF_W, BPF_REG_1, BPF_REG_0 },
		{ BPF_ST | BPF_MEM | BPF_W, BPF_REG_0, .imm = (int)number },
		SKIP_IF(JLE, 1, NO_STAND_IN, 6),
		MOVE(1, 6),
		SET_LOCAL(2),
		SET(3, 8),
		SET(4, 0),
		needs_chain ? take_chain : nothing,
		JUMP_TO(hooks, HOOK_PEEK),
		JUMP_TO(hooks, HOOK_STAND_IN),
		SET(0, KEEP_SAMPLE),
		{ BPF_JMP | BPF_EXIT },
	};
	return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "Dual MIT/GPL", jump, ARRAY_SIZE(jump),
			     NULL);
}

struct error *hooks_attach(const struct hooks *hooks, const struct open_event *event,
			   unsigned number)
{
	SCOPED(fd) int jump = load_jump(hooks, number);

	if (jump < 0)
		return bpf_refusal(OLDEST_LINUX);
	vec_for_each(counter, &event->counters)
		if (ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, jump))
			return error_os(errno, "cannot give %s a BPF program", event->event->name);
	return NULL;
}

struct error *hooks_fill(const struct hooks *hooks, enum hook_slot slot, int program)
{
	return bpf_map_update_elem(hooks->slots, &(int){ slot }, &program, BPF_ANY) ?
		       bpf_refusal(OLDEST_LINUX) :
		       NULL;
}
#else
struct error *hooks_init(struct hooks *hooks)
{
	*hooks = (struct hooks){ -1, -1 };
	return bpf_not_built();
}

struct error *hooks_attach(const struct hooks *hooks, const struct open_event *event,
			   unsigned number)
{
	return bpf_not_built();
}

struct error *hooks_fill(const struct hooks *hooks, enum hook_slot slot, int program)
{
	return bpf_not_built();
}
#endif

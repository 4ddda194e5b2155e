// Holds a thread where a binary starts, until sonde has seen it or a moment has passed.

#include "probe/install/start_hook_abi.h"
#include "system/program.bpf.h"

#define PATIENCE_NS 500000000
#define MOST_TURNS (1 << 23) // The kernel's limit.

struct start_hook_state state;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 << 10);
} questions SEC(".maps");

static __always_inline int is_answered(const struct start_question *question)
{
	return *(volatile __u64 *)&state.answered[question->tid % START_SLOTS] == question->time;
}

static long wait_a_turn(__u32 turn, struct start_question *question)
{
	__u8 byte;

	// A program cannot sleep, but this way of reading gives up the CPU if that is wanted.
	bpf_copy_from_user_task(&byte, sizeof(byte), (const void *)question->address,
				bpf_get_current_task_btf(), 0);
	return is_answered(question) || bpf_ktime_get_ns() - question->time > PATIENCE_NS;
}

SEC("uprobe.s")
int at_start(const __u64 *registers)
{
	struct bpf_pidns_info ids = ids_within(state.namespace_device, state.namespace_inode);
	struct start_question question = { bpf_ktime_get_ns(), 0, ids.pid, ids.tgid };

	if (!ids.pid)
		return 0;
	bpf_probe_read_kernel(&question.address, sizeof(question.address),
			      registers + state.instruction_pointer_word);
	if (!bpf_ringbuf_output(&questions, &question, sizeof(question), BPF_RB_FORCE_WAKEUP))
		bpf_loop(MOST_TURNS, wait_a_turn, &question, 0);
	if (!is_answered(&question))
		state.has_missed = 1;
	return 0;
}

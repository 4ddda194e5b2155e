// Runs the walker of a thread's language just before each of its samples is written.
#include "system/program.bpf.h"

#include "capture/bpf/hooks_abi.h"
#include "runtime/peek/kernel_abi.h"
#include "runtime/walkers.h"

#define KNOWN_SETS 8192
#define KNOWN_WAYS 4

struct peek_host host;
// The keys that sonde was told of. One that a race or a newer key displaces is only told again.
__u64 known[KNOWN_SETS][KNOWN_WAYS];
DEFINE_MAP(processes, HASH, __u32, struct peek_settings, 8192);
DEFINE_MAP(threads, LRU_HASH, __u32, __u64, 4096); // To struct peek's .thread.

DEFINE_MAP(hook_slots, PROG_ARRAY, __u32, __u32, HOOK_SLOTS);
DEFINE_MAP(peeks, PERCPU_ARRAY, __u32, struct peek, 2);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PEEK_RING_SIZE);
} results SEC(".maps");

static __always_inline int peek_read(struct peek *peek, void *to, __u32 size, __u64 address)
{
	return address >= PEEK_LOWEST && !bpf_probe_read_user(to, size, (const void *)address);
}

static __attribute__((noinline)) int peek_is_new(struct peek *peek, __u64 key)
{
	key ^= peek->settings.identity;
	__u64 *set = known[key >> 32 & (KNOWN_SETS - 1)];

	// With no room for what it needs, it stays new.
	if (set[0] == key || set[1] == key || set[2] == key || set[3] == key ||
	    peek->result.size > PEEK_ROOM - 2 * PEEK_LARGEST)
		return 0;
	set[peek->result.began >> 10 & (KNOWN_WAYS - 1)] = key;
	return peek->has_news = 1;
}

static __attribute__((noinline)) void peek_keep(struct peek *peek, __u64 address, __u64 size)
{
	__u64 at = peek->result.size;

	asm volatile("" : "+r"(size), "+r"(at));
	if (size > PEEK_LARGEST)
		size = PEEK_LARGEST;
	if (at > PEEK_ROOM - PEEK_LARGEST)
		return;
	struct peek_entry *entry = (void *)(peek->result.entries + at);
	if (!peek_read(peek, entry + 1, size, address))
		return;
	*entry = (struct peek_entry){ address, .kind = PEEK_BYTES, .size = size };
	peek->result.size = at + sizeof(*entry) + (size + 7) / 8 * 8;
}

static __always_inline __u64 register_at(const __u64 *registers, __u32 word)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), registers + word);
	return value;
}

static __always_inline void send(struct peek *peek)
{
	__u64 size = peek->result.size;
	int is_urgent = peek->has_news ||
			bpf_ringbuf_query(&results, BPF_RB_AVAIL_DATA) > PEEK_RING_SIZE / 4;

	asm volatile("" : "+r"(size));
	if (size > sizeof(peek->result.entries))
		return;
	peek->result.ended = bpf_ktime_get_ns();
	bpf_ringbuf_output(&results, &peek->result,
			   __builtin_offsetof(struct peek_result, entries) + size,
			   is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/** A user's probe can be preempted by any other, so it has a @slot of its own, which may be busy.
 */
static __always_inline int look(__u32 slot)
{
	struct bpf_pidns_info ids = ids_within(host.namespace_device, host.namespace_inode);
	const struct peek_settings *settings = bpf_map_lookup_elem(&processes, &ids.tgid);
	struct peek *peek = bpf_map_lookup_elem(&peeks, &slot);

	if (!settings || !peek || peek->is_busy)
		return KEEP_SAMPLE;
	peek->is_busy = 1;
	bpf_probe_read_kernel(&peek->settings, sizeof(*settings), settings);

	const __u64 *registers = (const __u64 *)bpf_task_pt_regs(bpf_get_current_task_btf());
	const __u64 *thread = bpf_map_lookup_elem(&threads, &ids.pid);
	__u64 last = thread ? *thread : 0;
	int is_in_futex = (__u32)register_at(registers, host.syscall_word) == host.futex_number;

	peek->result.began = bpf_ktime_get_ns();
	peek->result.stack_pointer = register_at(registers, host.stack_pointer_word);
	peek->result.pid = ids.tgid;
	peek->result.tid = ids.pid;
	peek->result.size = peek->has_news = 0;
	peek->inner_tid = ids_within(settings->namespace_device, settings->namespace_inode).pid;
	peek->futex = is_in_futex ? register_at(registers, host.first_argument_word) : 0;
	peek->thread = last;
	walk_language(peek);
	if (peek->thread != last)
		bpf_map_update_elem(&threads, &ids.pid, &peek->thread, BPF_ANY);
	send(peek);
	peek->is_busy = 0;
	return KEEP_SAMPLE;
}

SEC("perf_event")
int at_overflow(void *context)
{
	look(0);
	bpf_tail_call(context, &hook_slots, HOOK_PEEK + 1);
	return KEEP_SAMPLE;
}

SEC("tracepoint")
int at_tracepoint(void *context)
{
	return look(0);
}

SEC("kprobe")
int at_probe(void *context)
{
	return look(1);
}

SEC("raw_tp/sched_waking")
int at_waking(void *context)
{
	look(0);
	return 0;
}

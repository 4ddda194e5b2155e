#include "runtime/peek/kernel.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "runtime/peek/kernel_abi.h"
#include "system/bpf.h"
#include "system/procfs.h"

#if HAVE_BPF
#include "peek.bpf.h"

struct kernel_peeks {
	struct peek_sink sink;
	VEC(const struct open_event *) tracepoints; // Their programs run for every task.
	int slot; // The map that the other events jump through, or -1.
	struct peek_bpf *bpf;
	struct ring_buffer *results;
	struct int_vec holders; // An event for each tracepoint, which only holds its program.
	bool has_wakers;	// Whose samples another BPF program makes.
};

#ifdef __aarch64__
static const struct peek_host this_host = { .stack_pointer_word = 31,
					    .syscall_word = 35,
					    .first_argument_word = 34 };
#else
static const struct peek_host this_host = { .stack_pointer_word = 19,
					    .syscall_word = 15,
					    .first_argument_word = 14 };
#endif

/** Written out, as opening an object would cost every recording a few milliseconds. */
static int load_jump(int slot)
{
	const struct bpf_insn jump[] = {
		{ BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = slot },
		{},
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = KEEP_SAMPLE },
		{ BPF_JMP | BPF_EXIT },
	};
	return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "Dual MIT/GPL", jump, ARRAY_SIZE(jump),
			     NULL);
}

struct error *kernel_peeks_create(const struct open_event *const *events, size_t count,
				  struct peek_sink sink, struct kernel_peeks **ret)
{
	struct kernel_peeks *peeks = *ret = malloc(sizeof(*peeks));

	TRY(check_memory(peeks));
	bpf_silence();
	*peeks = (struct kernel_peeks){ sink,
					.slot = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL,
							       sizeof(int), sizeof(int), 1, NULL) };
	SCOPED(fd) int jump = peeks->slot < 0 ? -1 : load_jump(peeks->slot);
	if (jump < 0)
		return bpf_refusal("5.17");
	for (size_t i = 0; i < count; i++) {
		peeks->has_wakers |= event_is(events[i]->event, PERF_TYPE_SOFTWARE,
					      PERF_COUNT_SW_BPF_OUTPUT);
		vec_for_each(counter, &events[i]->counters) {
			if (events[i]->attr.type == PERF_TYPE_TRACEPOINT) {
				TRY(vec_push(&peeks->tracepoints, events[i]));
				break;
			}
			if (ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, jump))
				return error_os(errno, "cannot give %s a BPF program",
						events[i]->event->name);
		}
	}
	return NULL;
}

void kernel_peeks_destroy(struct kernel_peeks *peeks)
{
	if (!peeks)
		return;
	ring_buffer__free(peeks->results);
	peek_bpf__destroy(peeks->bpf);
	fd_leave(&peeks->slot);
	vec_deinit(&peeks->tracepoints);
	vec_for_each(fd, &peeks->holders)
		close(*fd);
	vec_deinit(&peeks->holders);
	free(peeks);
}

static int take_result(void *context, void *result, size_t size)
{
	const struct peek_sink *sink = context;

	sink->take(sink->context, result);
	return 0;
}

/**
 * The program goes on an event of its own. From one that is inherited, newer kernels take it off
 * the tracepoint as soon as any child or thread ends.
 */
static struct error *attach_to_tracepoint(struct kernel_peeks *peeks,
					  const struct open_event *event)
{
	struct perf_event_attr attr = { PERF_TYPE_TRACEPOINT, PERF_ATTR_SIZE_VER5,
					event->attr.config, .disabled = 1 };
	const struct counter *like = event->counters.items;
	SCOPED(fd)
	int fd = (int)syscall(SYS_perf_event_open, &attr, like->task.tid, like->cpu, -1,
			      PERF_FLAG_FD_CLOEXEC);

	// Only if that task has gone, since a user's probe is planted in whichever is named.
	if (fd < 0)
		fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	// Only the kernel knows which of the two kinds a tracepoint is.
	if (fd < 0 ||
	    (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(peeks->bpf->progs.at_tracepoint)) &&
	     ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(peeks->bpf->progs.at_probe))))
		return error_os(errno, "cannot give a tracepoint a BPF program");
	TRY(vec_push(&peeks->holders, fd));
	fd = -1;
	return NULL;
}

struct error *kernel_peeks_load(struct kernel_peeks *peeks)
{
	struct peek_bpf *bpf = peeks->bpf = peek_bpf__open();

	if (bpf) {
		bpf_program__set_autoload(bpf->progs.at_tracepoint, peeks->tracepoints.count);
		bpf_program__set_autoload(bpf->progs.at_probe, peeks->tracepoints.count);
		bpf_program__set_autoload(bpf->progs.at_waking, peeks->has_wakers);
	}
	if (!bpf || peek_bpf__load(bpf))
		return bpf_refusal("5.17");
	struct peek_host *host = &bpf->bss->host;
	*host = this_host;
	host->futex_number = SYS_futex;
	procfs_pid_namespace(getpid(), &host->namespace_device, &host->namespace_inode);

	peeks->results = ring_buffer__new(bpf_map__fd(bpf->maps.results), take_result, &peeks->sink,
					  NULL);
	int at_overflow = bpf_program__fd(bpf->progs.at_overflow);
	if (!peeks->results || bpf_map_update_elem(peeks->slot, &(int){ 0 }, &at_overflow, BPF_ANY))
		return bpf_refusal("5.17");
	vec_for_each(event, &peeks->tracepoints)
		TRY(attach_to_tracepoint(peeks, *event));
	return peeks->has_wakers ? BPF_ATTACH(bpf, at_waking) : NULL;
}

void kernel_peeks_watch(struct kernel_peeks *peeks, pid_t pid, const struct peek_settings *settings)
{
	int processes = bpf_map__fd(peeks->bpf->maps.processes);

	// Where there is no room, its frames are counted as unknown.
	if (settings)
		bpf_map_update_elem(processes, &pid, settings, BPF_ANY);
	else
		bpf_map_delete_elem(processes, &pid);
}

int kernel_peeks_fd(const struct kernel_peeks *peeks)
{
	return ring_buffer__epoll_fd(peeks->results);
}

void kernel_peeks_collect(struct kernel_peeks *peeks)
{
	ring_buffer__consume(peeks->results);
}
#else
struct error *kernel_peeks_create(const struct open_event *const *events, size_t count,
				  struct peek_sink sink, struct kernel_peeks **ret)
{
	return bpf_not_built();
}

void kernel_peeks_destroy(struct kernel_peeks *peeks)
{
}

struct error *kernel_peeks_load(struct kernel_peeks *peeks)
{
	return bpf_not_built();
}

void kernel_peeks_watch(struct kernel_peeks *peeks, pid_t pid, const struct peek_settings *settings)
{
}

int kernel_peeks_fd(const struct kernel_peeks *peeks)
{
	return -1;
}

void kernel_peeks_collect(struct kernel_peeks *peeks)
{
}
#endif

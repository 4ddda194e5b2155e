#include "runtime/peek/kernel.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "runtime/peek/kernel_abi.h"
#include "system/bpf.h"
#include "system/procfs.h"

#if HAVE_BPF
#include "peek.bpf.h"
#include "system/perf_event.h"

struct kernel_peeks {
	struct peek_sink sink;
	VEC(const struct open_event *) tracepoints; // Their programs run for every task.
	const struct hooks *hooks;		    // On the other events.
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

struct error *kernel_peeks_create(const struct open_event *const *events, size_t count,
				  const struct hooks *hooks, struct peek_sink sink,
				  struct kernel_peeks **ret)
{
	struct kernel_peeks *peeks = *ret = malloc(sizeof(*peeks));

	TRY(check_memory(peeks));
	*peeks = (struct kernel_peeks){ sink, .hooks = hooks };
	for (size_t i = 0; i < count; i++) {
		peeks->has_wakers |= event_is(events[i]->event, PERF_TYPE_SOFTWARE,
					      PERF_COUNT_SW_BPF_OUTPUT);
		if (events[i]->attr.type == PERF_TYPE_TRACEPOINT && events[i]->counters.count)
			TRY(vec_push(&peeks->tracepoints, events[i]));
	}
	return NULL;
}

void kernel_peeks_destroy(struct kernel_peeks *peeks)
{
	if (!peeks)
		return;
	ring_buffer__free(peeks->results);
	peek_bpf__destroy(peeks->bpf);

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
	int fd = perf_event_open_alone(&attr, like->task.tid, like->cpu);

	// Only if that task has gone, since a user's probe is planted in whichever is named.
	if (fd < 0)
		fd = perf_event_open_alone(&attr, 0, -1);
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
	if (!bpf || bpf_map__reuse_fd(bpf->maps.hook_slots, peeks->hooks->slots) ||
	    peek_bpf__load(bpf))
		return bpf_refusal("5.17");
	struct peek_host *host = &bpf->bss->host;
	*host = this_host;
	host->futex_number = SYS_futex;
	procfs_pid_namespace(getpid(), &host->namespace_device, &host->namespace_inode);

	peeks->results = ring_buffer__new(bpf_map__fd(bpf->maps.results), take_result, &peeks->sink,
					  NULL);
	if (!peeks->results)
		return bpf_refusal("5.17");
	TRY(hooks_fill(peeks->hooks, HOOK_PEEK, bpf_program__fd(bpf->progs.at_overflow)));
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
				  const struct hooks *hooks, struct peek_sink sink,
				  struct kernel_peeks **ret)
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

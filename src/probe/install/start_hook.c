#include "probe/install/start_hook.h"

#include "system/bpf.h"

#if HAVE_BPF

#include <elf.h>
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "arch/arch.h"
#include "base/workers.h"
#include "probe/install/start_hook_abi.h"
#include "system/procfs.h"

#include "start_hook.bpf.h"

enum { X86_64_IP_WORD = 16, ARM64_PC_WORD = 32, URGENT_NICENESS = -10 };

struct start_hook {
	start_visitor *visit;
	void *context;
	int stop;
	struct start_hook_bpf *bpf;
	struct ring_buffer *questions;
	pthread_t thread;
	bool has_thread;
};

static int answer(void *context, void *data, size_t size)
{
	struct start_hook *hook = context;
	const struct start_question *question = data;

	hook->visit(hook->context, (pid_t)question->pid, question->address);
	__atomic_store_n(&hook->bpf->bss->state.answered[question->tid % START_SLOTS],
			 question->time, __ATOMIC_RELEASE);
	return 0;
}

static void *run_thread(void *argument)
{
	struct start_hook *hook = argument;
	struct pollfd watched[] = { { hook->stop, POLLIN },
				    { ring_buffer__epoll_fd(hook->questions), POLLIN } };

	setpriority(PRIO_PROCESS, gettid(), URGENT_NICENESS);
	while (poll(watched, ARRAY_SIZE(watched), -1) < 0 || !watched[0].revents)
		ring_buffer__consume(hook->questions);
	return NULL;
}

static struct error *start(struct start_hook *hook, const char *path, uint64_t offset)
{
	TRY(BPF_LOAD(start_hook_bpf, &hook->bpf, "6.0"));
	struct start_hook_bpf *bpf = hook->bpf;
	struct start_hook_state *state = &bpf->bss->state;

	procfs_pid_namespace(getpid(), &state->namespace_device, &state->namespace_inode);
	state->instruction_pointer_word = arch_host()->elf_machine == EM_AARCH64 ? ARM64_PC_WORD :
										   X86_64_IP_WORD;
	hook->questions = ring_buffer__new(bpf_map__fd(bpf->maps.questions), answer, hook, NULL);
	if (!hook->questions || hook->stop < 0)
		return error_os(errno, "cannot listen to a BPF program");
	TRY(thread_start(run_thread, hook, &hook->thread));
	hook->has_thread = true;
	bpf->links.at_start = bpf_program__attach_uprobe(bpf->progs.at_start, false, -1, path,
							 offset);
	return bpf->links.at_start ? NULL : error_os(errno, "cannot probe its start");
}

struct error *start_hook_create(const char *path, uint64_t offset, start_visitor *visit,
				void *context, struct start_hook **ret)
{
	*ret = malloc(sizeof(**ret));
	TRY(check_memory(*ret));
	**ret = (struct start_hook){ visit, context, eventfd(0, EFD_CLOEXEC) };
	struct error *err = start(*ret, path, offset);
	if (err)
		start_hook_destroy(TAKE(*ret));
	return err;
}

bool start_hook_destroy(struct start_hook *hook)
{
	if (!hook)
		return true;
	bool has_missed = hook->bpf && hook->bpf->bss->state.has_missed;
	if (hook->has_thread) {
		bpf_link__destroy(TAKE(hook->bpf->links.at_start));
		eventfd_write(hook->stop, 1);
		pthread_join(hook->thread, NULL);
	}
	ring_buffer__free(hook->questions);
	start_hook_bpf__destroy(hook->bpf);
	fd_leave(&hook->stop);
	free(hook);
	return !has_missed;
}

#else

struct error *start_hook_create(const char *path, uint64_t offset, start_visitor *visit,
				void *context, struct start_hook **ret)
{
	return bpf_not_built();
}

bool start_hook_destroy(struct start_hook *hook)
{
	return true;
}

#endif

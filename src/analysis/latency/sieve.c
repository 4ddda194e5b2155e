#include "analysis/latency/sieve.h"

#include <elf.h>
#include <errno.h>
#include <sys/ioctl.h>

#include "analysis/latency/sieve_abi.h"
#include "arch/arch.h"
#include "system/bpf.h"

#if HAVE_BPF
#include "sieve.bpf.h"

struct error *sieve_create(uint64_t slower_than, bool is_span, struct sieve_bpf **ret)
{
	TRY(BPF_LOAD(sieve_bpf, ret, "5.5"));
	// It reads the clock a moment apart from the hits that time the call.
	(*ret)->bss->settings = (struct sieve_settings){ slower_than - slower_than / 8, is_span,
							 arch_host()->elf_machine == EM_AARCH64 };
	return NULL;
}

void sieve_destroy(struct sieve_bpf *sieve)
{
	sieve_bpf__destroy(sieve);
}

struct error *sieve_attach(struct sieve_bpf *sieve, const struct open_event *event, bool starts)
{
	int program = bpf_program__fd(starts ? sieve->progs.at_start : sieve->progs.at_end);

	// Through any one descriptor, it runs for the whole tracepoint. A descriptor takes only one
	// program, and the first is for the one that walks an interpreter's frames.
	if (event->counters.count &&
	    ioctl(vec_last(&event->counters)->fd, PERF_EVENT_IOC_SET_BPF, program))
		return error_os(errno, "cannot attach BPF to %s", event->event->name);
	return NULL;
}
#else
struct error *sieve_create(uint64_t slower_than, bool is_span, struct sieve_bpf **ret)
{
	return bpf_not_built();
}

void sieve_destroy(struct sieve_bpf *sieve)
{
}

struct error *sieve_attach(struct sieve_bpf *sieve, const struct open_event *event, bool starts)
{
	return bpf_not_built();
}
#endif

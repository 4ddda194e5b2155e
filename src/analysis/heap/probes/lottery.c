#include "analysis/heap/probes/lottery.h"

#include <math.h>

#include "analysis/heap/deed.h"
#include "analysis/heap/probes/lottery_abi.h"
#include "system/bpf.h"

uint32_t lottery_weight(uint32_t distance, uint64_t size)
{
	if (distance == HEAP_EXACT || !size || size >= (uint64_t)SURE_DISTANCES * distance)
		return HEAP_EXACT;
	return lround((double)size / -expm1(-(double)size / distance));
}

#if HAVE_BPF

#include <elf.h>
#include <errno.h>
#include <sys/ioctl.h>

#include "arch/arch.h"

#include "lottery.bpf.h"

struct error *lottery_create(uint32_t distance, struct lottery_bpf **ret)
{
	TRY(BPF_LOAD(lottery_bpf, ret, "5.5"));
	(*ret)->bss->settings = (struct lottery_settings){ distance,
							   arch_host()->elf_machine == EM_AARCH64 };
	return NULL;
}

void lottery_destroy(struct lottery_bpf *lottery)
{
	lottery_bpf__destroy(lottery);
}

struct error *lottery_attach(struct lottery_bpf *lottery, const struct open_event *event,
			     enum heap_tracepoint size)
{
	const struct bpf_program *const programs[] = {
		[SIZED_BY_FIRST] = lottery->progs.by_first,
		[SIZED_BY_SECOND] = lottery->progs.by_second,
		[SIZED_BY_THIRD] = lottery->progs.by_third,
		[SIZED_BY_PRODUCT] = lottery->progs.by_product,
	};

	// Through any one descriptor, it runs for the whole tracepoint.
	if (event->counters.count && ioctl(vec_last(&event->counters)->fd, PERF_EVENT_IOC_SET_BPF,
					   bpf_program__fd(programs[size])))
		return error_os(errno, "cannot attach BPF to %s", event->event->name);
	return NULL;
}

#else

struct error *lottery_create(uint32_t distance, struct lottery_bpf **ret)
{
	return bpf_not_built();
}

void lottery_destroy(struct lottery_bpf *lottery)
{
}

struct error *lottery_attach(struct lottery_bpf *lottery, const struct open_event *event,
			     enum heap_tracepoint size)
{
	return bpf_not_built();
}

#endif

// Each check does the real thing, to sonde itself, and compares the result with what it did.
#include <inttypes.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "binary/kernel/kallsyms.h"
#include "capture/open/diagnose.h"
#include "capture/ring/ring.h"
#include "cmd/machine/doctor.h"
#include "source/consumer.h"
#include "source/live/live.h"

#define REPETITIONS 25
#define SPIN_DEPTH 20
// Less than this cuts the copies of stacks.
#define WANTED_RING_SIZE ((1024 + 32) << 10)

/** Count the event @text on this thread while @act runs REPETITIONS times. */
static struct error *count_own(struct checkup *checkup, const char *text, void (*act)(void *),
			       void *on, uint64_t *count)
{
	SCOPED(event_list) struct event_list events = {};
	SCOPED(target) struct target self = {};
	SCOPED(capture) struct capture *capture = NULL;
	TRY(event_list_parse(&events, text));
	TRY(vec_push(&self.tids, gettid()));
	TRY(capture_open(&events, &self, &(struct capture_options){ .no_inherit = true },
			 &capture));
	capture_start(capture);
	for (int done = 0; done < REPETITIONS; done++)
		act(on);
	*count = 0;
	vec_for_each(open, &capture->events) {
		struct counter_value read;
		if (open->counters.count && counter_read(open, open->counters.items, &read))
			*count += read.value;
	}
	text_printf(&checkup->details, "%s counted %" PRIu64 "\n", text, *count);
	return NULL;
}

static void make_system_call(void *unused)
{
	syscall(SYS_getppid);
}

static void write_variable(void *variable)
{
	*(volatile uint32_t *)variable = 1;
}

static struct error *miscounted(const char *what, uint64_t count)
{
	return error_new(ERROR_BAD_DATA, "%d %s were counted as %" PRIu64, REPETITIONS, what,
			 count);
}

static struct error *check_counts(struct checkup *checkup, const char *event, const char *remedy)
{
	uint64_t count;
	TRY(count_own(checkup, event, make_system_call, NULL, &count));
	return count ? NULL :
		       error_hint(error_new(ERROR_BAD_DATA, "%s opens, but counts nothing", event),
				  "%s", remedy);
}

static const char outside_the_sandbox[] =
	"the kernel is emulated: run 'sonde doctor' outside the sandbox";

struct error *check_own_processes(struct checkup *checkup)
{
	struct privilege privilege = privilege_of_self();
	text_printf(&checkup->details, "kernel.perf_event_paranoid is %d, and CAP_PERFMON is %s\n",
		    privilege.paranoid, privilege.perfmon ? "held" : "not held");
	return check_counts(checkup, "task-clock:u", outside_the_sandbox);
}

struct error *check_kernel_access(struct checkup *checkup)
{
	return check_counts(checkup, "task-clock:k", outside_the_sandbox);
}

struct error *check_system_wide(struct checkup *checkup)
{
	SCOPED(event_list) struct event_list events = {};
	SCOPED(capture) struct capture *capture = NULL;
	TRY(event_list_parse(&events, "dummy"));
	TRY(capture_open(&events, &(struct target){ .all_cpus = true }, &(struct capture_options){},
			 &capture));
	text_printf(&checkup->details, "opened an event on %zu CPUs\n", capture->cpus.count);
	return NULL;
}

struct error *check_pmu(struct checkup *checkup)
{
	struct error *err = check_counts(checkup, "cycles:u",
					 "free a counter with 'sudo sysctl kernel.nmi_watchdog=0'");
	if (!err || err->code != ERROR_UNSUPPORTED)
		return err;
	error_destroy(err);
	return error_hint(
		error_new(ERROR_UNSUPPORTED, "there are no hardware counters"),
		"profiles use cpu-clock instead; a virtual machine gets counters from its host, "
		"as with 'qemu -cpu host,pmu=on'");
}

struct error *check_ring_limit(struct checkup *checkup)
{
	SCOPED(vec) struct int_vec cpus = {};
	TRY(list_online_cpus(&cpus));
	uint64_t each = ring_allowance() / cpus.count;
	if (privilege_of_self().lock_memory)
		text_add(&checkup->details, "CAP_IPC_LOCK lifts the limit\n");
	else
		text_printf(&checkup->details, "rings may take %" PRIu64 " KiB for each CPU\n",
			    each >> 10);
	if (each >= WANTED_RING_SIZE)
		return NULL;
	return error_hint(error_new(ERROR_LIMIT,
				    "only %" PRIu64
				    " KiB for each CPU: deep stacks will be cut, or samples lost",
				    each >> 10),
			  "run 'sudo sysctl kernel.perf_event_mlock_kb=2048'");
}

static struct error *find_code(void *address, const struct kallsyms_entry *entry)
{
	*(uint64_t *)address = entry->address;
	return entry->type == 'T' ? error_stop() : NULL;
}

struct error *check_kernel_symbols(struct checkup *checkup)
{
	uint64_t address = 0;
	TRY(error_hint(kallsyms_each(NULL, find_code, &address),
		       "give the kernel's file with 'sonde report -k vmlinux'"));
	if (address)
		return NULL;
	return error_hint(error_new(ERROR_SYSTEM, "/proc/kallsyms hides its addresses"),
			  "run 'sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1'");
}

struct error *check_tracefs(struct checkup *checkup)
{
	uint64_t count;
	struct error *err = count_own(checkup, "raw_syscalls:sys_exit", make_system_call, NULL,
				      &count);
	if (err || count >= REPETITIONS)
		return err;
	return error_hint(miscounted("system calls", count),
			  "run 'sudo sysctl kernel.perf_event_paranoid=1'");
}

struct error *check_breakpoints(struct checkup *checkup)
{
	uint32_t watched;
	uint64_t count;
	SCOPED(text) struct text event = {};
	text_printf(&event, "mem:%p/4:w:u", (void *)&watched);
	TRY(count_own(checkup, text_string(&event), write_variable, &watched, &count));
	if (count == REPETITIONS)
		return NULL;
	return error_hint(miscounted("writes", count),
			  "the hypervisor keeps the debug registers: count calls with "
			  "'sonde stat -e uprobe:BINARY:FUNCTION'");
}

static __attribute__((noinline)) void spin_below(unsigned depth, uint64_t until)
{
	if (depth)
		spin_below(depth - 1, until);
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
		for (volatile int turn = 0; turn < 100000; turn++)
			;
}

void spin(uint64_t ns)
{
	spin_below(SPIN_DEPTH, clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns);
}

struct stack_census {
	struct consumer consumer;
	unsigned samples, complete, walked;
};

static struct error *count_stack(struct consumer *consumer, const struct observation *seen)
{
	struct stack_census *census = container_of(consumer, struct stack_census, consumer);
	census->samples++;
	census->walked += seen->sample->walk && !chain_is_truncated(seen->chain);
	census->complete += seen->chain.length > SPIN_DEPTH && !chain_is_truncated(seen->chain);
	return NULL;
}

/** With @in_kernel, it is the kernel's walk that must find them. */
static struct error *check_stacks(struct checkup *checkup, bool in_kernel, const char *seconds)
{
	const char *const command[] = {
		"/proc/self/exe", "doctor", "-w", "noploop", seconds, NULL
	};
	SCOPED(event_list) struct event_list events = {};
	SCOPED(target) struct target target = {};
	SCOPED(live) struct live *live = NULL;
	struct stack_census census = { { .sample = count_stack } };
	TRY(workload_create(command, NULL, &target.workload));
	TRY(live_create(&(struct live_options){ .events = &events,
						.target = &target,
						.sampling.stacks.mode = STACKS_AUTO,
						.may_walk_in_kernel = in_kernel },
			&live));
	kernel_stacks_await(live);
	TRY(source_run(&live->source, &census.consumer));
	workload_wait(target.workload);

	if (in_kernel && !live->kernel_stacks.is_walking) {
		SCOPED(text) struct text way = {};
		kernel_stacks_describe(&live->kernel_stacks, &way);
		struct error *err = error_new(ERROR_UNSUPPORTED, "%s", text_string(&way));
		const struct error *lack = live->kernel_stacks.lack;
		return lack && lack->hint ? error_hint(err, "%s", lack->hint) : err;
	}
	if (in_kernel)
		census.complete = min(census.complete, census.walked);
	text_printf(&checkup->details, "%u of %u samples of %s have all %d frames and their root\n",
		    census.complete, census.samples, events.items[0].name, SPIN_DEPTH);
	// The others were taken while the program started.
	if (census.complete > census.samples / 4)
		return NULL;
	return error_hint(error_new(ERROR_BAD_DATA, "only %u of %u stacks are complete",
				    census.complete, census.samples),
			  "see why with 'sonde record -v -- sonde doctor -w noploop'");
}

struct error *check_recorded_stack(struct checkup *checkup)
{
	return check_stacks(checkup, false, "0.1");
}

struct error *check_walked_stack(struct checkup *checkup)
{
	SCOPED(error) struct error *err = check_stacks(checkup, true, "0.1");

	// On a slow machine the kernel has not been given the rules by then.
	return err && err->code == ERROR_BAD_DATA ? check_stacks(checkup, true, "2") : TAKE(err);
}

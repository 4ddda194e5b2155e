#include "cmd/record/record_options.h"

#include <ctype.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"
#include "cmd/cli/event_options.h"
#include "cmd/cli/observe.h"
#include "event/branches.h"

enum { MAX_COMPRESSION_LEVEL = 22 };

static struct error *set_sample_fields(const struct option_use *use)
{
	uint64_t *fields = use->field, bits = use->option->constant;

	*fields = use->negated ? *fields & ~bits : *fields | bits;
	return NULL;
}

static struct error *set_period_field(const struct option_use *use)
{
	struct sampling_options *sampling = use->field;

	sampling->no_period = use->negated;
	sampling->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	sampling->sample_type |= use->negated ? 0 : PERF_SAMPLE_PERIOD;
	return NULL;
}

static struct error *set_period(const struct option_use *use)
{
	uint64_t *period = use->field;

	TRY(parse_unsigned(use->value, INT64_MAX, period));
	return *period ? NULL : error_new(ERROR_USAGE, "the period must be above 0");
}

static struct error *set_branch_filter(const struct option_use *use)
{
	return branch_filter_parse(use->value ?: "any", use->field);
}

static struct error *list_registers(struct text *out)
{
	const struct arch *arch = arch_host();

	text_add(out, "available registers:");
	for (unsigned bit = 0; bit < arch->register_count; bit++)
		if (arch->sample_mask >> bit & 1)
			text_printf(out, " %s", arch_register_name(arch, bit));
	text_char(out, '\n');
	return error_stop();
}

static struct error *set_registers(const struct option_use *use)
{
	SCOPED(vec) struct string_vec names = {};
	uint64_t *mask = use->field;

	TRY(split(use->value ?: "", ',', &use->call->arena, &names));
	*mask = names.count ? 0 : arch_host()->sample_mask;
	vec_for_each(name, &names) {
		if (!strcmp(*name, "?"))
			return list_registers(&use->call->terminal.out);
		int bit = arch_register_bit(arch_host(), *name);
		if (bit < 0)
			return error_hint(error_new(ERROR_USAGE, "unknown register '%s'", *name),
					  "--%s=? lists them", use->option->name);
		*mask |= UINT64_C(1) << bit;
	}
	return NULL;
}

static struct error *set_clock(const struct option_use *use)
{
	static const struct {
		const char *name, *short_name;
		clockid_t id;
	} clocks[] = {
		{ "monotonic", "mono", CLOCK_MONOTONIC },
		{ "monotonic_raw", "raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", "real", CLOCK_REALTIME },
		{ "boottime", "boot", CLOCK_BOOTTIME },
		{ "tai", "tai", CLOCK_TAI },
	};
	struct sampling_options *sampling = use->field;
	const char *name = use->value + strspn(use->value, " ");
	int number = -1;

	if (isdigit((unsigned char)*name))
		TRY(parse_int(name, &number));
	if (!strncasecmp(name, "CLOCK_", strlen("CLOCK_")))
		name += strlen("CLOCK_");
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		if (number == clocks[i].id || !strcasecmp(name, clocks[i].name) ||
		    !strcasecmp(name, clocks[i].short_name)) {
			sampling->has_clock = true;
			sampling->clock = clocks[i].id;
			return NULL;
		}
	}
	return error_new(ERROR_USAGE,
			 "'%s' is not monotonic, monotonic_raw, realtime, boottime or tai",
			 use->value);
}

static struct error *set_compression(const struct option_use *use)
{
	uint64_t level = !use->negated;

	if (use->value)
		TRY(parse_unsigned(use->value, MAX_COMPRESSION_LEVEL, &level));
	*(int *)use->field = (int)level;
	return NULL;
}

static struct error *set_rotation(const struct option_use *use)
{
	struct rotation *rotation = use->field;
	const char *when = use->value ?: "signal";

	rotation->enabled = true;
	if (!strcasecmp(when, "signal"))
		return NULL;
	// Letter case tells minutes from megabytes.
	if (strpbrk(when, "BKMGTkg"))
		TRY(parse_size(when, &rotation->size));
	else if (strpbrk(when, "smhd"))
		TRY(parse_duration(when, NS_PER_SECOND, &rotation->ns));
	if (!rotation->size && !rotation->ns)
		return error_new(ERROR_USAGE,
				 "'%s' is not signal, a time such as 10m or a size such as 10M",
				 when);
	return NULL;
}

static struct error *set_synthesis(const struct option_use *use)
{
	static const enum synthesis gives[] = { SYNTH_ALL, SYNTH_MMAP, SYNTH_TASK, SYNTH_NONE,
						SYNTH_NONE };
	SCOPED(vec) struct string_vec kinds = {};
	enum synthesis *synthesis = use->field;

	TRY(split(use->value, ',', &use->call->arena, &kinds));
	*synthesis = SYNTH_NONE;
	vec_for_each(kind, &kinds) {
		int index;
		TRY(choose(*kind, CHOICES("all", "mmap", "task", "cgroup", "no"), &index));
		*synthesis = min(*synthesis, gives[index]);
	}
	return NULL;
}

static struct error *set_heap(const struct option_use *use)
{
	struct record_args *args = use->field;
	uint64_t size = 0;

	if (use->value && !strcasecmp(use->value, "all"))
		size = HEAP_EXACT;
	else if (use->value)
		TRY(error_hint(parse_size(use->value, &size), "give a size such as 64K, or all"));
	if (use->value && (!size || size > HEAP_MAX_DISTANCE))
		return error_new(ERROR_USAGE, "the distance between samples is from 1 byte to %dM",
				 HEAP_MAX_DISTANCE >> 20);
	args->has_heap = true;
	args->heap.distance = size;
	return NULL;
}

/** PAGES, PAGES,AUX or ,AUX */
static struct error *set_ring_sizes(const struct option_use *use)
{
	struct live_options *live = use->field;
	char *aux = arena_strdup(&use->call->arena, use->value);

	TRY(check_memory(aux));
	const char *records = strsep(&aux, ",");
	if (*records || !aux)
		TRY(ring_size_parse(records, &live->ring_size));
	return aux ? ring_size_parse(aux, &live->aux.size) : NULL;
}

static struct error *set_snapshots(const struct option_use *use)
{
	struct aux_options *aux = use->field;
	const char *size = use->value ? use->value + (*use->value == 'e') : "";
	uint64_t bytes = 0;

	if (*size)
		TRY(strpbrk(size, "xX") ? parse_unsigned(size, INT32_MAX, &bytes) :
					  parse_size(size, &bytes));
	aux->snapshots = true;
	aux->snapshot_size = bytes;
	return bytes > 1 << 30 ? error_new(ERROR_USAGE, "a snapshot holds at most 1G") : NULL;
}

static struct error *check_number(const struct option_use *use)
{
	uint64_t number;
	return use->value ? parse_unsigned(use->value, UINT32_MAX, &number) : NULL;
}

static const struct option_type sample_fields = { VALUE_NONE, set_sample_fields,
						  .negatable = true };
static const struct option_type period_field = { VALUE_NONE, set_period_field, .negatable = true };
static const struct option_type period = { VALUE_REQUIRED, set_period };
static const struct option_type any_branch = { VALUE_NONE, set_branch_filter };
static const struct option_type branch_filter = { VALUE_REQUIRED, set_branch_filter };
static const struct option_type registers = { VALUE_ATTACHED, set_registers };
static const struct option_type clock_name = { VALUE_REQUIRED, set_clock };
static const struct option_type compression = { VALUE_ATTACHED, set_compression,
						.negatable = true };
static const struct option_type rotation = { VALUE_ATTACHED, set_rotation };
static const struct option_type heap_distance = { VALUE_ATTACHED, set_heap };
static const struct option_type synthesis = { VALUE_REQUIRED, set_synthesis };
static const struct option_type ring_sizes = { VALUE_REQUIRED, set_ring_sizes };
static const struct option_type snapshots = { VALUE_ATTACHED, set_snapshots };
static const struct option_type needless_number = { VALUE_REQUIRED, check_number };
static const struct option_type needless_optional_number = { VALUE_ATTACHED, check_number };

#define FIELD(member) offsetof(struct record_args, member)
#define RECORDER(member) FIELD(recorder.member)
#define LIVE(member) RECORDER(live.member)
#define SAMPLING(member) LIVE(sampling.member)
#define SAMPLE_FIELD(name, letter, bits, help)                                   \
	{                                                                        \
		name, letter, &sample_fields, SAMPLING(sample_type), NULL, help, \
			.constant = (bits)                                       \
	}

static const struct option what_and_when[] = {
	OPTION_GROUP(target_options, FIELD(target)),
	{ "no-inherit", 'i', &option_flag, LIVE(no_inherit), NULL,
	  "Leave out new threads and children (the default with -t)",
	  .given = GIVEN(FIELD(inherit_given)) },
	OPTION_GROUP(event_options, FIELD(events)),
	{ "group", 0, &option_flag, RECORDER(live.one_group), NULL,
	  "Put all the events in one group" },
	{ "exclude-perf", 0, &option_flag, LIVE(excludes_self), NULL,
	  "Leave out the tracepoint hits of sonde itself",
	  .differs = "holds for every tracepoint, not just those of the -e before it" },
	{ "all-user", 0, &option_flag, SAMPLING(all_user), NULL, "Sample user space only" },
	{ "all-kernel", 0, &option_flag, SAMPLING(all_kernel), NULL, "Sample the kernel only" },
	{ "freq", 'F', &option_frequency, SAMPLING(frequency), "HZ", "Samples a second, or max",
	  .differs =
		  "the default is 999, as each sample has a whole stack; 4000 under the name perf" },
	{ "strict-freq", 0, &option_flag, SAMPLING(strict_frequency), NULL,
	  "Fail if the kernel does not allow that frequency" },
	{ "count", 'c', &period, SAMPLING(period), "N", "Sample every Nth event instead" },
	{ "wall", 0, &option_flag, FIELD(wall), NULL,
	  "Add the time that threads wait, with the stacks at which they stopped", .is_new = true },
	{ "off-cpu", 0, &option_flag, FIELD(wall), NULL, "The same as --wall",
	  .differs = "needs no BPF, has complete stacks, and stores each wait with its time" },
	{ "heap", 0, &heap_distance, 0, "SIZE|all",
	  "Profile memory in place of time: one sample in so many bytes, or every block",
	  .is_new = true },
	{ "delay", 'D', &option_timetable, FIELD(timetable), "MS",
	  "Start after this long; -1: start disabled; 10-20,30-40: only in these ranges" },
	{ "cmdlines", 0, &option_flag, FIELD(recorder.live.reads_command_lines), NULL,
	  "Keep each process's command line (the default; --no-cmdlines leaves them out)",
	  .given = GIVEN(FIELD(command_lines_given)), .is_new = true },
	{ "stop-after", 0, &option_seconds, RECORDER(live.stop_after_ns), "SECONDS",
	  "Stop after this long, and end the command", .is_new = true },
	{ "control", 0, &option_string, FIELD(control), "fifo:CTL[,ACK]|fd:CTL[,ACK]",
	  "Obey enable, disable, stop, snapshot, evlist and ping from there" },
	{},
};

#define CALLS(member) FIELD(inside.timer.choice.member)
static const struct option within_calls[] = {
	{ "inside", 0, &option_string, FIELD(function), "[BIN:]FUNC",
	  "Keep only what falls within calls of this function", .is_new = true },
	{ "from", 0, &option_string, CALLS(from), "EVENT",
	  "Keep only what falls within a span from this marker or probe", .is_new = true },
	{ "to", 0, &option_string, CALLS(to), "EVENT", "Where that span ends, on the same thread",
	  .is_new = true },
	{ "exec", 'x', &option_string, CALLS(program), "PROGRAM",
	  "The program or library that has those (default: the one observed)", .is_new = true },
	{ "slower-than", 0, &option_milliseconds, CALLS(slower_than), "TIME",
	  "Keep only the calls or spans that took longer, such as 60ms",
	  .given = GIVEN(CALLS(has_threshold)), .is_new = true },
	{ "max-held", 0, &option_size, FIELD(inside.held_limit), "SIZE",
	  "The most memory for the samples of calls that are still open (default 256M)",
	  .given = GIVEN(FIELD(held_given)), .is_new = true },
	{},
};

static const struct option what_a_sample_holds[] = {
	{ NULL, 'g', &option_stacks_on, SAMPLING(stacks), NULL,
	  "Record stacks (the default without -e)",
	  .differs = "complete stacks, unwound while recording; fp under the name perf" },
	{ "call-graph", 0, &option_call_graph, SAMPLING(stacks), "HOW",
	  "auto[,SIZE], fp[,DEPTH], dwarf[,SIZE], lbr or none", .given = GIVEN(FIELD(stacks_given)),
	  .differs = "auto and none are new; dwarf stores only the part of the stack that exists" },
	OPTION_GROUP(runtime_options, RECORDER(live)),
	{ "user-callchains", 0, &option_flag, SAMPLING(user_callchains), NULL,
	  "Keep only the user part of stacks" },
	{ "kernel-callchains", 0, &option_flag, SAMPLING(kernel_callchains), NULL,
	  "Keep only the kernel part of stacks" },
	{ "clockid", 'k', &clock_name, LIVE(sampling), "CLOCK",
	  "monotonic (the default), monotonic_raw, realtime, boottime or tai",
	  .differs = "the default is monotonic, which JIT runtimes use too" },
	{ "timestamp", 'T', &option_already_so, 0, NULL, "Record times (always done)" },
	{ "period", 'P', &period_field, LIVE(sampling), NULL, "Record the period in each sample" },
	SAMPLE_FIELD("sample-cpu", 0, PERF_SAMPLE_CPU, "Record the CPU"),
	SAMPLE_FIELD("sample-identifier", 0, PERF_SAMPLE_IDENTIFIER, "Record the event's id"),
	SAMPLE_FIELD("data", 'd', PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC,
		     "Record the data address and its source"),
	SAMPLE_FIELD("phys-data", 0, PERF_SAMPLE_PHYS_ADDR, "Record the physical data address"),
	SAMPLE_FIELD("data-page-size", 0, PERF_SAMPLE_DATA_PAGE_SIZE,
		     "Record the data's page size"),
	SAMPLE_FIELD("code-page-size", 0, PERF_SAMPLE_CODE_PAGE_SIZE,
		     "Record the code's page size"),
	SAMPLE_FIELD("weight", 'W', PERF_SAMPLE_WEIGHT_STRUCT,
		     "Record the weight, such as a latency"),
	SAMPLE_FIELD("transaction", 0, PERF_SAMPLE_TRANSACTION, "Record transaction flags"),
	SAMPLE_FIELD("raw-samples", 'R', PERF_SAMPLE_RAW,
		     "Record raw data, as tracepoints always do"),
	{ "branch-any", 'b', &any_branch, SAMPLING(branch_sample_type), NULL,
	  "Record the last branches taken" },
	{ "branch-filter", 'j', &branch_filter, SAMPLING(branch_sample_type), "KINDS",
	  "Record the last branches of these kinds, such as any_call,u" },
	{ "intr-regs", 'I', &registers, SAMPLING(intr_regs), "REGS",
	  "Record registers at the interrupt; ? lists them",
	  .differs = "general registers only, not XMM" },
	{ "user-regs", 0, &registers, SAMPLING(user_regs), "REGS",
	  "Record the registers of user space; ? lists them" },
	{ "running-time", 0, &option_flag, SAMPLING(running_time), NULL,
	  "Record enabled and running times with the counts of :S" },
	{ "no-samples", 'n', &option_flag, SAMPLING(no_samples), NULL, "Record no samples" },
	{},
};

static const struct option other_records[] = {
	{ "stat", 's', &option_flag, SAMPLING(thread_counts), NULL,
	  "Record each new thread's counts when it exits" },
	{ "switch-events", 0, &option_flag, SAMPLING(switch_events), NULL,
	  "Record context switches" },
	{ "namespaces", 0, &option_flag, SAMPLING(namespaces), NULL,
	  "Record the namespaces of tasks" },
	{ "all-cgroups", 0, &option_flag, SAMPLING(cgroups), NULL,
	  "Record the cgroup of each sample" },
	{ "no-bpf-event", 0, &option_flag, SAMPLING(no_bpf_events), NULL,
	  "Do not record the names of BPF programs" },
	{ "synth", 0, &synthesis, FIELD(synthesis), "KINDS",
	  "What to record of tasks that already run: all, mmap, task or no",
	  .differs = "cgroups are recorded whenever --all-cgroups is given" },
	{ "embed", 0, &option_choice, RECORDER(embed), "WHAT",
	  "Store names (the default), also code and lines, or none", .choices = embed_level_names,
	  .given = GIVEN(FIELD(embed_given)), .is_new = true },
	{ "vmlinux", 0, &option_string, LIVE(binaries.vmlinux), "FILE",
	  "Take the kernel's names from this file" },
	{ "no-buildid-cache", 'N', &option_flag, RECORDER(no_cache), NULL,
	  "Do not keep the sampled binaries in the build-id cache" },
	{ "no-buildid", 'B', &option_flag, RECORDER(no_build_ids), NULL,
	  "Store no build ids, and so no names either" },
	{ "buildid-all", 0, &option_flag, RECORDER(all_build_ids), NULL,
	  "List the build ids of binaries without samples too" },
	{ "buildid-mmap", 0, &option_already_so, 0, NULL, "Put build ids in mappings (always done)",
	  .differs = "the list of build ids is written too" },
	{ "timestamp-boundary", 0, &option_already_so, 0, NULL,
	  "Store the times of the first and last sample (always done)" },
	{},
};

static const struct option output_and_rings[] = {
	{ "output", 'o', &option_string, RECORDER(path), "FILE",
	  "Where to write: perf.data, or standard output if that is a pipe; - is standard output" },
	{ "compression-level", 'z', &compression, RECORDER(compression_level), "LEVEL",
	  "Compress with zstd, from 1 (the default) to 22" },
	{ "compressed2", 0, &option_flag, RECORDER(compressed2), NULL,
	  "As -z, in the aligned records that perf reads from 6.16 on", .is_new = true },
	{ "max-size", 0, &option_size, RECORDER(max_size), "SIZE",
	  "Stop when this much is written" },
	{ "switch-output", 0, &rotation, RECORDER(rotation), "WHEN",
	  "Go on in a new file after a time (30s), a size (10M) or SIGUSR2 (signal, the default)",
	  .differs = "every file has its own build ids and names" },
	{ "switch-max-files", 0, &option_unsigned, RECORDER(rotation.max_files), "N",
	  "Keep only the latest N of those files" },
	{ "timestamp-filename", 0, &option_flag, RECORDER(stamps_name), NULL,
	  "Add the time to the file's name" },
	{ "overwrite", 0, &option_flag, SAMPLING(overwrite), NULL,
	  "Keep only the samples that the rings hold at the end, or at --switch-output",
	  .differs =
		  "tasks and mappings are tracked throughout, so those that ended keep their names" },
	{ "mmap-pages", 'm', &ring_sizes, RECORDER(live), "PAGES[,AUX]",
	  "The size of each ring, and of each AUX area, in pages or with B, K, M or G",
	  .differs = "the default fits the events, and what the user may lock" },
	{ "snapshot", 'S', &snapshots, LIVE(aux), "[e][SIZE]",
	  "Of a hardware trace, keep only the latest bytes: at each SIGUSR2, and at the end",
	  .differs = "the last snapshot is taken with or without e" },
	{ "per-thread", 0, &option_flag, LIVE(per_thread), NULL,
	  "Use a ring for each thread, not each CPU; implies -i" },
	{ "no-buffering", 0, &option_flag, RECORDER(no_buffering), NULL,
	  "Write records within milliseconds" },
	{ "aio", 0, &needless_optional_number, 0, "N",
	  "Keep writing apart from draining (always done)" },
	{ "proc-map-timeout", 0, &needless_number, 0, "MS",
	  "Not needed: the mappings of a process are always read to their end" },
	{ "realtime", 'r', &option_int, FIELD(realtime_priority), "PRIORITY",
	  "Run sonde at this SCHED_FIFO priority" },
	{ "dry-run", 0, &option_flag, FIELD(dry_run), NULL, "Check the command line, and exit" },
	{},
};

#define NO_BPF_SCRIPTS "sonde does not compile BPF programs; use uprobe: and kprobe: events"

const struct option record_options[] = {
	OPTION_GROUP(what_and_when, 0),
	OPTION_GROUP(within_calls, 0),
	OPTION_GROUP(what_a_sample_holds, 0),
	OPTION_GROUP(other_records, 0),
	OPTION_GROUP(output_and_rings, 0),
	OPTION_GROUP(verbosity_options, 0),
	REFUSED("aux-sample", 0, "record the whole trace, or snapshots of it with -S"),
	REFUSED("clang-path", 0, NO_BPF_SCRIPTS),
	REFUSED("clang-opt", 0, NO_BPF_SCRIPTS),
	REFUSED("kcore", 0, "--embed code stores the code of the sampled functions"),
	REFUSED("threads", 0, "one thread drains the rings; if samples are lost, raise -m"),
	REFUSED("affinity", 0, "run sonde under taskset"),
	REFUSED("mmap-flush", 0, "writes are batched by time: four a second"),
	REFUSED("num-thread-synthesize", 0, "one thread reads /proc; --synth limits what it reads"),
	REFUSED("tail-synthesize", 0, "tasks are tracked from the start, with --overwrite too"),
	REFUSED("switch-output-event", 0, "use --switch-output=signal, and send SIGUSR2"),
	REFUSED("debuginfod", 0,
		"recording never waits for the network; report uses $DEBUGINFOD_URLS"),
	REFUSED("no-timestamp", 0,
		"sonde needs the time of a sample to know which code was mapped"),
	{},
};

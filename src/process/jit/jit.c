#include "process/jit/jit.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/workers.h"
#include "binary/binaries.h"
#include "process/jit/current.h"
#include "process/jit/source.h"
#include "system/namespaces.h"
#include "system/remote.h"

// How long a live process's files may go unread if the samples' clock does not tell their age.
#define STALE_AFTER_NS (100 * NS_PER_MS)
#define FEW_PLACEMENTS 4096 // Not worth renewing.

struct code_generator {
	const char *file; // A pattern for the base name of its program or library.
	const char *remedy;
	bool omits_frame_pointers;
};

static const struct code_generator generators[] = {
	{ "node", "run node with --perf-basic-prof, or --perf-prof for lines and lifetimes" },
	{ "libnode.so*",
	  "run node with --perf-basic-prof, or --perf-prof for lines and lifetimes" },
	{ "deno", "run deno with --v8-flags=--perf-basic-prof" },
	{ "libjvm.so", "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
		       "-XX:+DumpPerfMapAtExit, or call 'jcmd PID Compiler.perfmap'" },
	{ "python3*", "run Python 3.12 or later with -X perf", .omits_frame_pointers = true },
	{ "libcoreclr.so", "run .NET with DOTNET_PerfMapEnabled=1" },
	{ "beam.smp", "run erl with +JPperf true" },
	{ "wasmtime", "run wasmtime with --profile=jitdump" },
};

static const struct code_generator unknown_runtime = {
	.remedy = "have its runtime write /tmp/perf-PID.map or a jitdump (node: --perf-basic-prof; "
		  "java: -XX:+DumpPerfMapAtExit; python: -X perf)",
	.omits_frame_pointers = true,
};

struct jit {
	struct jits *jits;
	int32_t pid;
	uint64_t since;
	struct binary *binary;

	pthread_mutex_t lock; // Of the rest.
	const struct code_generator *runtime;
	struct jit_table table;
	struct jit_source map, dump;
	uint64_t read_at; // On the host's CLOCK_MONOTONIC; 0 before the first time.
	// How many placements it had at a recent time, and when it was last found to be up to date.
	uint64_t counted_at;
	size_t counted, current;
	bool was_ambiguous; // Before it was renewed.
	bool has_embedded, was_asked, has_answered;
	atomic_bool is_closed, needs_no_names;
};

/** Of several processes with one trouble, the first is named and the rest are counted. */
struct trouble {
	size_t count;
	int32_t pid;
	const char *remedy;
};

struct jits {
	struct machine_options options;
	bool are_settled;
	pthread_mutex_t lock; // Of the rest. Taken after a jit's, and never for long.
	VEC(struct jit *) all;
	struct map by_identity;
	struct map views;		   // By pid.
	struct trouble unnamed, ambiguous; // Of those that are forgotten.
};

const struct code_generator *generator_of_file(const char *path)
{
	const char *name = basename(path);

	for (size_t i = 0; i < ARRAY_SIZE(generators); i++)
		if (*name == *generators[i].file && !fnmatch(generators[i].file, name, 0))
			return &generators[i];
	return NULL;
}

bool is_jit_dump(const char *path)
{
	const char *name = basename(path);
	return *name == 'j' && !fnmatch("jit-[0-9]*.dump", name, 0);
}

static void pin(struct jits *jits, int32_t pid, const char *path)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jits->lock);
	struct map_entry *entry = map_ensure(&jits->views, pid);

	if (entry && !entry->pointer && (entry->pointer = malloc(sizeof(struct jit_view))))
		*(struct jit_view *)entry->pointer = JIT_VIEW_EMPTY(pid);
	if (entry && entry->pointer)
		jit_view_fill(entry->pointer, pid, is_jit_dump(path) ? path : NULL);
}

void jits_pin(struct jits *jits, const struct side_mmap *mmap)
{
	if (!strcmp(mmap->path, "//anon") || is_jit_dump(mmap->path))
		pin(jits, mmap->pid, mmap->path);
}

static void view_destroy(struct jit_view *view)
{
	if (view)
		jit_view_deinit(view);
	free(view);
}

static int open_on_host(const struct jits *jits, const char *path)
{
	char full[PATH_MAX];
	snprintf(full, sizeof(full), "%s%s", jits->options.symfs ?: "", path);
	return open(full, JIT_OPEN_FLAGS);
}

static void adopt(struct jit *jit, struct jit_source *source, int fd)
{
	const struct machine_options *options = &jit->jits->options;
	struct error *err = jit_source_adopt(source, fd, options->trusts_any_owner);
	notice_error(options->notices, NOTICE_WARNING, err);
}

static bool wants_file(const struct jit_source *source)
{
	return source->path && source->fd < 0 && !source->was_refused;
}

static void open_files(struct jit *jit, struct jit_view *view)
{
	// A process that was gone too soon to be asked most likely had our clock.
	if (wants_file(&jit->dump) && view->dump_fd >= 0)
		jit->dump.parser.clock_offset_ns = view->clock_offset_ns;
	else if (wants_file(&jit->dump) && jit->jits->options.is_live)
		jit->dump.parser.clock_offset_ns = host_clock(CLOCK_MONOTONIC).offset_ns;
	if (wants_file(&jit->dump))
		adopt(jit, &jit->dump,
		      view->dump_fd >= 0 ? TAKE_FD(view->dump_fd) :
					   open_on_host(jit->jits, jit->dump.path));
	if (!wants_file(&jit->map) || jit->has_embedded)
		return;
	char name[32];
	snprintf(name, sizeof(name), "perf-%d.map", view->inner_pid);
	adopt(jit, &jit->map,
	      view->tmp_fd >= 0 ? openat(view->tmp_fd, name, JIT_OPEN_FLAGS) :
				  open_on_host(jit->jits, jit->map.path));
}

static void find_files(struct jit *jit)
{
	struct jits *jits = jit->jits;
	struct jit_view view = JIT_VIEW_EMPTY(jit->pid);

	if (jits->options.is_live) {
		SCOPED(lock) pthread_mutex_t *held = lock(&jits->lock);
		open_files(jit, map_pointer(&jits->views, jit->pid) ?: &view);
		return;
	}
	open_files(jit, &view);
	// Not here, so perhaps in a container that is still running.
	if (jit->map.fd < 0 && jit->dump.fd < 0 && !jits->options.symfs) {
		jit_view_fill(&view, jit->pid, jit->dump.path);
		open_files(jit, &view);
		jit_view_deinit(&view);
	}
}

static void close_files(struct jit *jit)
{
	jit_source_close(&jit->map);
	jit_source_close(&jit->dump);
	jit->is_closed = true;
}

static void read_files(struct jit *jit)
{
	struct notices *notices = jit->jits->options.notices;

	if (jit->is_closed)
		return;
	jit->read_at = host_monotonic_ns();
	find_files(jit);
	notice_error(notices, NOTICE_WARNING, jit_source_read(&jit->dump, &jit->table));
	notice_error(notices, NOTICE_WARNING, jit_source_read(&jit->map, &jit->table));
	notice_error(notices, NOTICE_WARNING, jit_table_sort(&jit->table));
	if (!jit->jits->options.is_live)
		close_files(jit);
}

static uint64_t epoch_at(const struct jit *jit, uint64_t time)
{
	return (uint64_t)jit->table.sorted << 32 | jit_table_placed_by(&jit->table, time);
}

uint64_t jit_epoch(struct jit *jit, uint64_t time)
{
	// Every sample asks, on every core.
	if (jit->jits->are_settled && jit->is_closed)
		return epoch_at(jit, time);

	SCOPED(lock) pthread_mutex_t *held = lock(&jit->lock);

	if (!jit->is_closed &&
	    (time >= jit->read_at || host_monotonic_ns() - jit->read_at > STALE_AFTER_NS))
		read_files(jit);
	return epoch_at(jit, time);
}

void jits_settle(struct jits *jits, bool are_settled)
{
	jits->are_settled = are_settled;
}

bool jit_offset_is_named(uint64_t offset)
{
	return offset / JIT_FIRST_OFFSET == 1;
}

uint64_t jit_offset(struct jit *jit, uint64_t address, uint64_t time)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jit->lock);

	if (!jit->read_at)
		read_files(jit);
	jit->was_asked = true;
	uint64_t offset = jit_table_offset(&jit->table, address, time);
	jit->has_answered |= jit_table_function(&jit->table, offset) != NULL;
	return offset;
}

const struct jit_function *jit_function_at(struct jit *jit, uint64_t offset)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jit->lock);
	return jit_table_function(&jit->table, offset);
}

bool jit_may_omit_frame_pointers(struct jit *jit)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jit->lock);
	return jit->runtime->omits_frame_pointers;
}

size_t jit_read_live(struct jit *jit, uint64_t address, void *bytes, size_t size)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jit->lock);

	if (!jit->jits->options.is_live || jit->is_closed)
		return 0;
	return remote_read_some(jit->pid, bytes, size, address);
}

/** The function at @offset, which may be an address that has since got a name, and how far in. */
static const struct jit_function *resolve(struct jit *jit, uint64_t offset, uint64_t *within)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jit->lock);

	if (offset < JIT_FIRST_OFFSET)
		offset = jit_table_late_offset(&jit->table, offset);
	const struct jit_function *function = jit_table_function(&jit->table, offset);
	*within = function ? offset - function->offset : 0;
	return function;
}

static const char *symbol_at(void *context, uint64_t offset, uint64_t *start, uint64_t *size)
{
	uint64_t within;
	const struct jit_function *function = resolve(context, offset, &within);
	if (!function)
		return NULL;
	*start = offset - within;
	*size = function->size;
	return function->name;
}

static uint64_t address_at(void *context, uint64_t offset)
{
	uint64_t within;
	const struct jit_function *function = resolve(context, offset, &within);
	return function ? function->first_address + within : offset;
}

static bool line_at(void *context, uint64_t offset, const char **file, uint32_t *line)
{
	uint64_t within;
	const struct jit_function *function = resolve(context, offset, &within);
	const struct jit_details *details = function ? function->details : NULL;
	if (!details || !details->line_count)
		return false;
	// A prologue comes before the first line, and belongs to it.
	size_t at = count_at_most(details->lines + 1, details->line_count - 1, offset, within);
	*file = details->lines[at].file;
	*line = details->lines[at].line;
	return true;
}

static const void *code_at(void *context, uint64_t offset, uint64_t size)
{
	uint64_t within;
	const struct jit_function *function = resolve(context, offset, &within);
	if (!function || !function->details || !function->details->code)
		return NULL;
	return size <= function->size - within ? function->details->code + within : NULL;
}

static bool uses_monotonic_clock(const struct header *header)
{
	const struct perf_event_attr *attr = header->events.count ? &header->events.items[0]->attr :
								    NULL;
	return attr && attr->use_clockid && attr->clockid == CLOCK_MONOTONIC &&
	       attr->sample_type & PERF_SAMPLE_TIME;
}

static void jit_destroy(struct jit *jit)
{
	if (!jit)
		return;
	close_files(jit);
	free(jit->map.path);
	free(jit->dump.path);
	jit_parser_deinit(&jit->dump.parser);
	jit_table_deinit(&jit->table);
	free(jit);
}
DEFINE_SCOPED(jit);

static struct error *jit_create(struct jits *jits, int32_t pid, uint64_t since, struct jit **ret)
{
	SCOPED(jit) struct jit *jit = malloc(sizeof(*jit));
	TRY(check_memory(jit));
	char path[32], name[32];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
	snprintf(name, sizeof(name), "[JIT] tid %d", pid);
	*jit = (struct jit){
		.jits = jits,
		.pid = pid,
		.since = since,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.runtime = &unknown_runtime,
		.map = { jit_parse_map, "line", strdup(path), .fd = -1 },
		.dump = { jit_parse_dump, "record", .fd = -1,
			  .parser.trusts_times = uses_monotonic_clock(jits->options.header) },
	};
	TRY(check_memory(jit->map.path));
	struct code_source source = { symbol_at, line_at, code_at, jit, .address = address_at };
	TRY(binaries_add_generated(jits->options.binaries, path, name, &source, &jit->binary));
	binary_release(jit->binary); // The spaces that it is in will hold it.
	TRY(vec_push(&jits->all, jit));
	*ret = TAKE(jit);
	return NULL;
}

struct error *jits_ensure(struct jits *jits, int32_t pid, uint64_t since, struct jit **ret)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jits->lock);
	uint64_t key = hash_pair(pid, since);

	if ((*ret = map_pointer(&jits->by_identity, key)))
		return NULL;
	TRY(jit_create(jits, pid, since, ret));
	return map_set_pointer(&jits->by_identity, key, *ret);
}

/** @copies is as jit_table_copy_current() left it. */
static struct error *hand_over(struct jit *jit, struct jit *successor, const struct map *copies)
{
	SCOPED(map) struct map by_index = {};

	map_for_each(entry, &jit->dump.parser.by_index)
		if (map_find(copies, entry->value))
			TRY(map_set_pointer(&by_index, entry->key,
					    map_pointer(copies, entry->value)));
	TRY(map_set_pointer(&jit->jits->by_identity, hash_pair(jit->pid, jit->since), successor));
	swap(jit->dump.parser.by_index, by_index);
	swap(jit->map, successor->map);
	swap(jit->dump, successor->dump);
	successor->runtime = jit->runtime;
	successor->read_at = jit->read_at;
	successor->current = successor->table.sorted;
	successor->was_ambiguous = jit->was_ambiguous || jit->table.ambiguities.count;
	successor->was_asked = jit->was_asked;
	jit->was_asked = false;
	jit->is_closed = true;
	return NULL;
}

struct error *jit_renew(struct jit *jit, uint64_t settled_ns, struct jit **successor)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jit->lock);
	SCOPED(map) struct map copies = {};
	const struct jit_details *half_read = &jit->dump.parser.pending;
	size_t settled = jit->counted;

	*successor = NULL;
	if (jit->is_closed || jit->counted_at >= settled_ns)
		return NULL;
	jit->counted = jit->table.sorted;
	jit->counted_at = monotonic_ns();
	if (settled < 2 * jit->current + FEW_PLACEMENTS || half_read->lines || half_read->eh_frame)
		return NULL;
	jit->current = settled;
	if (!jit_table_is_stale(&jit->table))
		return NULL;

	SCOPED(lock) pthread_mutex_t *all_held = lock(&jit->jits->lock);
	TRY(jit_create(jit->jits, jit->pid, jit->since, successor));
	TRY(jit_table_copy_current(&(*successor)->table, &jit->table, settled, &copies));
	TRY(hand_over(jit, *successor, &copies));
	// What came since then has not been sifted.
	(*successor)->current -= jit->table.sorted - settled;
	return NULL;
}

struct jit *jit_latest(struct jit *jit)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jit->jits->lock);
	return map_pointer(&jit->jits->by_identity, hash_pair(jit->pid, jit->since)) ?: jit;
}

void jit_note_mapping(struct jit *jit, const struct side_mmap *mmap,
		      const struct code_generator *runtime)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jit->lock);

	if (jit->jits->options.is_live)
		pin(jit->jits, jit->pid, mmap->path);
	jit->runtime = runtime ?: jit->runtime;
	if (!jit->dump.path && is_jit_dump(mmap->path)) {
		jit->dump.path = strdup(mmap->path);
		jit->is_closed = false;
		jit->read_at = 0;
	}
}

void jit_needs_no_names(struct jit *jit)
{
	jit->needs_no_names = true;
}

void jit_close(struct jit *jit)
{
	if (!jit || !jit->jits->options.is_live)
		return;
	SCOPED(lock) pthread_mutex_t *held = lock(&jit->lock);
	if (jit->was_asked)
		read_files(jit);
	close_files(jit);
}

void jits_process_ended(struct jits *jits, int32_t pid, struct jit *jit)
{
	jit_close(jit);
	SCOPED(lock) pthread_mutex_t *held = lock(&jits->lock);
	view_destroy(map_pointer(&jits->views, pid));
	map_remove(&jits->views, pid);
}

struct binary *jit_binary(const struct jit *jit)
{
	return jit ? jit->binary : NULL;
}

struct jit_identity jit_identity(const struct jit *jit)
{
	return (struct jit_identity){ jit->pid, jit->since };
}

int64_t *jit_clock_offset(struct jit *jit)
{
	return &jit->dump.parser.clock_offset_ns;
}

struct jit_table *jit_lock_current(struct jit *jit)
{
	lock(&jit->lock);
	read_files(jit);
	return &jit->table;
}

struct jit_table *jit_lock_for_embedded(struct jit *jit)
{
	lock(&jit->lock);
	jit->has_embedded = true;
	return &jit->table;
}

void jit_unlock(struct jit *jit)
{
	pthread_mutex_unlock(&jit->lock);
}

static void add_trouble(struct trouble *trouble, const struct jit *jit, const char *remedy)
{
	if (!trouble->count++)
		*trouble = (struct trouble){ 1, jit->pid, remedy };
}

static void explain_trouble(struct notices *notices, const struct trouble *trouble,
			    const char *what)
{
	char others[48] = "";

	if (trouble->count > 1)
		snprintf(others, sizeof(others), " and of %zu more", trouble->count - 1);
	if (trouble->count)
		notice(notices, "the generated code of process %d%s %s: %s", trouble->pid, others,
		       what, trouble->remedy);
}

static const char *ambiguity_remedy(const struct jit *jit)
{
	if (!jit->dump.size)
		return "a map file has no times; have the runtime write a jitdump (node: --perf-prof)";
	if (!uses_monotonic_clock(jit->jits->options.header))
		return "the recording is not on the jitdump's clock; record with -k mono";
	return "have the runtime write a whole jitdump, with times on CLOCK_MONOTONIC";
}

static void find_troubles(const struct jit *jit, struct trouble *unnamed, struct trouble *ambiguous)
{
	// Other than from a file, names can come after they were asked for.
	bool may_be_late = jit->jits->options.is_live || jit->has_embedded;

	if (!jit->needs_no_names &&
	    (may_be_late ? !jit->table.placements.count : !jit->has_answered))
		add_trouble(unnamed, jit, jit->runtime->remedy);
	if (jit->table.ambiguities.count || jit->was_ambiguous)
		add_trouble(ambiguous, jit, ambiguity_remedy(jit));
}

void jits_forget(struct jits *jits)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&jits->lock);
	size_t kept = 0;

	vec_for_each(entry, &jits->all) {
		struct jit *jit = *entry;

		if (!jit->binary->is_forgotten) {
			jits->all.items[kept++] = jit;
			continue;
		}
		if (jit->was_asked)
			find_troubles(jit, &jits->unnamed, &jits->ambiguous);
		if (map_pointer(&jits->by_identity, hash_pair(jit->pid, jit->since)) == jit)
			map_remove(&jits->by_identity, hash_pair(jit->pid, jit->since));
		jit_destroy(jit);
	}
	jits->all.count = kept;
}

/** Unlike the others, this needs the rest of the work to have stopped. */
void jits_explain(struct jits *jits)
{
	struct notices *notices = jits->options.notices;
	struct trouble unnamed = jits->unnamed, ambiguous = jits->ambiguous;

	vec_for_each(entry, &jits->all) {
		struct jit *jit = *entry;
		if (!jit->was_asked)
			continue;
		read_files(jit);
		jit_source_explain(&jit->map, notices);
		jit_source_explain(&jit->dump, notices);
		find_troubles(jit, &unnamed, &ambiguous);
	}
	explain_trouble(notices, &unnamed, "has no names");
	explain_trouble(notices, &ambiguous, "reuses addresses, whose names are ambiguous");
}

struct error *jits_create(const struct machine_options *options, struct jits **ret)
{
	if (!(*ret = malloc(sizeof(**ret))))
		return error_no_memory();
	**ret = (struct jits){ *options, .lock = PTHREAD_MUTEX_INITIALIZER };
	return NULL;
}

void jits_destroy(struct jits *jits)
{
	if (!jits)
		return;
	vec_for_each(jit, &jits->all)
		jit_destroy(*jit);
	map_for_each(entry, &jits->views)
		view_destroy(entry->pointer);
	vec_deinit(&jits->all);
	map_deinit(&jits->by_identity);
	map_deinit(&jits->views);
	free(jits);
}

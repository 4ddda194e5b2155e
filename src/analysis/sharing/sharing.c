#include "analysis/sharing/sharing.h"

#include <sys/mman.h>

#include "process/ranges.h"
#include "profile/fill/collect.h"
#include "profile/names.h"

struct sharing_pass {
	struct consumer consumer;
	struct sharing *sharing;
	struct collector *collector;
	struct map contended; // The hashes of lines.
	bool counts, keeps, only_memory_event;
};

static void sharing_pass_deinit(struct sharing_pass *pass)
{
	collector_destroy(pass->collector);
	map_deinit(&pass->contended);
}
DEFINE_SCOPED_VALUE(sharing_pass);

void sharing_deinit(struct sharing *sharing)
{
	vec_deinit(&sharing->lines);
	vec_deinit(&sharing->rows);
	vec_deinit(&sharing->accesses);
	profile_deinit(&sharing->profile);
	arena_deinit(&sharing->arena);
}

static bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

/** Processes have a line in common only in the kernel and in shared mappings, at any address. */
static void line_of(struct line_access *access, const struct mapping *mapping, int32_t pid)
{
	access->position = access->address;
	if (is_kernel_address(access->address)) {
		access->memory = UINT64_MAX;
	} else if (mapping && mapping->is_shared) {
		access->memory = hash_bytes(mapping->path, strlen(mapping->path), mapping->inode);
		access->position += mapping->offset - mapping->start;
	} else {
		access->memory = (uint32_t)pid;
	}
}

static const struct mapped_range *range_below(const struct mapped_range *tree, uint64_t address)
{
	const struct mapped_range *found = NULL;

	while (tree) {
		found = tree->start <= address ? tree : found;
		tree = tree->start <= address ? tree->above : tree->below;
	}
	return found;
}

// Zeroed data is anonymous memory, and no data is recorded at all without -d. But it all lies at a
// fixed distance above its binary's code.
static struct data_name locate_variable(const struct space *space, uint64_t address)
{
	enum { MOST_MAPPINGS_BETWEEN = 8 };
	const struct mapped_range *tree = is_kernel_address(address) ? space->kernel : space->user;
	const struct mapped_range *range = range_below(tree, address);

	for (int i = 0; range && i < MOST_MAPPINGS_BETWEEN; i++) {
		const struct mapping *code = range->mapping;
		if (code->binary->kind == BINARY_KERNEL)
			return (struct data_name){ code->binary, address };
		if (code->prot & PROT_EXEC && code->binary->kind == BINARY_FILE)
			return (struct data_name){ code->binary, code->binary_offset,
						   address - code->start };
		range = range->start ? range_below(tree, range->start - 1) : NULL;
	}
	return (struct data_name){};
}

static struct error *keep_access(struct sharing_pass *pass, const struct observation *seen,
				 struct line_access *access)
{
	struct sharing *sharing = pass->sharing;
	const struct sample *sample = seen->sample;

	TRY(collector_describe(pass->collector, seen, &access->tally));
	access->tally.event = 0; // Loads and stores share a call graph.
	access->tally.weight = (struct weight){ 1, 1 };
	access->physical_address = sample->phys_addr;
	access->code_address = sample->ip;
	access->weight = sample->weight;
	access->cpu = sample->cpu;
	access->keys[BY_PID] = (uint32_t)sample->pid;
	access->keys[BY_TID] = (uint32_t)sample->tid;
	access->keys[BY_CODE_ADDRESS] = access->tally.leaf;
	access->keys[BY_BINARY] = sharing->profile.frames.items[access->tally.leaf].module;
	for (int key = 0; key < COALESCE_KEYS; key++)
		access->keys[key] *= sharing->options.keys >> key & 1;
	if (sharing->options.variables)
		access->variable = locate_variable(&seen->task.space, sample->addr);
	return vec_push(&sharing->accesses, *access);
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct sharing_pass *pass = container_of(consumer, struct sharing_pass, consumer);
	const struct sharing_options *options = &pass->sharing->options;
	const struct sample *sample = seen->sample;
	const struct space *space = &seen->task.space;

	if (pass->only_memory_event && strcmp(sample->event->name, SPE_MEMORY_EVENT) != 0)
		return NULL;
	const struct mapping *mapping = space_locate_any(space, sample->addr).mapping;
	struct line_access access = { .address = sample->addr,
				      .set = access_classify(sample->data_src, sample->addr) };
	bool is_access = sample->addr && !(access.set & ACCESS_BIT(ACCESS_UNKNOWN));
	if (is_access && (!mapping || !space_locate(space, sample->cpumode, sample->ip).mapping))
		access.set |= ACCESS_BIT(ACCESS_UNMAPPED);
	line_of(&access, mapping, sample->pid);
	uint64_t line = hash_pair(access.memory, access.position / options->line_size);

	if (pass->counts) {
		access_count(&pass->sharing->total, access.set);
		if (access.set & options->contended)
			TRY(map_set(&pass->contended, line, true));
	}
	if (!pass->keeps || !is_access || (!pass->counts && !map_find(&pass->contended, line)))
		return NULL;
	return keep_access(pass, seen, &access);
}

static int by_place_and_keys(const void *left, const void *right)
{
	const struct line_access *a = left, *b = right;
	int order = compare(a->memory, b->memory) ?: compare(a->position, b->position);

	for (int key = 0; !order && key < COALESCE_KEYS; key++)
		order = compare(a->keys[key], b->keys[key]);
	return order;
}

static int by_contention(const struct access_run *a, const struct access_run *b, access_set set)
{
	bool of_peers = set & PEER_LOADS;
	const access_set measures[] = {
		set,
		ACCESS_BIT(of_peers ? LOAD_REMOTE_PEER : LOAD_REMOTE_HITM),
		ACCESS_BIT(of_peers ? LOAD_LOCAL_PEER : LOAD_LOCAL_HITM),
	};
	int order = 0;

	for (size_t i = 0; !order && i < ARRAY_SIZE(measures); i++)
		order = compare(access_sum(&b->counts, measures[i]),
				access_sum(&a->counts, measures[i]));
	return order								     ?:
		       compare(a->accesses->address, b->accesses->address)	     ?:
		       compare(a->accesses->code_address, b->accesses->code_address) ?:
		       compare(a->accesses, b->accesses);
}

static int line_order(const void *a, const void *b, void *sharing)
{
	return by_contention(&((const struct shared_line *)a)->all,
			     &((const struct shared_line *)b)->all,
			     ((struct sharing *)sharing)->options.contended);
}

static int row_order(const void *left, const void *right, void *sharing)
{
	const struct access_run *a = left, *b = right;

	return compare(a->accesses->position, b->accesses->position) ?:
		       by_contention(a, b, ((struct sharing *)sharing)->options.contended);
}

static void extend(struct access_run *run)
{
	access_count(&run->counts, run->accesses[run->count++].set);
}

static struct error *add_line(struct sharing *sharing, const struct access_run *all)
{
	access_set listed = sharing->options.contended | ACCESS_BIT(STORE_ALL);
	struct shared_line line = { *all, sharing->rows.count };

	for (size_t at = 0; at < all->count;) {
		struct access_run row = { &all->accesses[at] };
		for (; at < all->count && !by_place_and_keys(row.accesses, &all->accesses[at]);
		     at++)
			extend(&row);
		if (access_sum(&row.counts, listed))
			TRY(vec_push(&sharing->rows, row));
	}
	line.row_count = sharing->rows.count - line.first_row;
	qsort_r(sharing->rows.items + line.first_row, line.row_count, sizeof(struct access_run),
		row_order, sharing);
	return vec_push(&sharing->lines, line);
}

static struct error *find_lines(struct sharing *sharing)
{
	const struct sharing_options *options = &sharing->options;
	double least = options->least_share *
		       (double)access_sum(&sharing->total, options->contended);
	struct line_access *accesses = sharing->accesses.items;

	vec_sort(&sharing->accesses, by_place_and_keys);
	for (size_t at = 0; at < sharing->accesses.count;) {
		struct access_run all = { &accesses[at] };
		for (;
		     at < sharing->accesses.count && accesses[at].memory == all.accesses->memory &&
		     accesses[at].position / options->line_size ==
			     all.accesses->position / options->line_size;
		     at++)
			extend(&all);
		uint64_t contended = access_sum(&all.counts, options->contended);
		if (!contended)
			continue;
		sharing->shared_line_count++;
		for (int count = 0; count < ACCESS_COUNTS; count++)
			sharing->on_shared_lines.of[count] += all.counts.of[count];
		if ((double)contended >= least)
			TRY(add_line(sharing, &all));
	}
	vec_sort_with(&sharing->lines, line_order, sharing);
	return NULL;
}

static struct error *name_variables(struct sharing *sharing)
{
	SCOPED(vec) VEC(struct data_name *) wanted = {};

	vec_for_each(row, &sharing->rows)
		if (row->accesses->variable.binary)
			TRY(vec_push(&wanted, &row->accesses->variable));
	return data_names_find(wanted.items, wanted.count, &sharing->arena);
}

struct error *sharing_read(struct sharing *sharing, struct replay *replay,
			   const struct sharing_options *options)
{
	struct collect_options collecting = { .stacks = options->stacks };
	SCOPED(sharing_pass)
	struct sharing_pass pass = { { .sample = on_sample, .ignores_chains = true }, sharing };

	sharing->options = *options;
	pass.only_memory_event = spe_has_events(replay->source.header);
	pass.counts = true;
	if (reader_can_seek(replay->reader)) {
		TRY(source_run(&replay->source, &pass.consumer));
		pass.counts = false;
	}
	pass.keeps = true;
	pass.consumer.ignores_chains = !options->stacks;
	TRY(collector_create(&replay->source, &collecting, &sharing->profile, &pass.collector));
	if (pass.counts || pass.contended.count)
		TRY(source_run(&replay->source, &pass.consumer));
	TRY(find_lines(sharing));
	TRY(profile_name(&sharing->profile, &(struct naming){ .lines = options->source_lines,
							      .inlines = options->source_lines }));
	return name_variables(sharing);
}

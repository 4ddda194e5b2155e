#include "source/filter.h"

#include <fcntl.h>

#include "base/containers/intern.h"
#include "base/file.h"
#include "base/parse.h"
#include "binary/binary.h"
#include "process/place.h"
#include "source/time_ranges.h"

#define FILE_PREFIX "file://"
#define MAX_CPUS (1 << 16)

struct filter {
	struct interner comms, dsos, symbols, through;
	struct map pids, tids, cpus; // Sets.
	struct map addresses;	     // Those that stand among the symbols.
	struct time_ranges times;
	enum cpu_states states;
};

void filter_destroy(struct filter *filter)
{
	if (!filter)
		return;
	interner_deinit(&filter->comms);
	interner_deinit(&filter->dsos);
	interner_deinit(&filter->symbols);
	interner_deinit(&filter->through);
	map_deinit(&filter->pids);
	map_deinit(&filter->tids);
	map_deinit(&filter->cpus);
	map_deinit(&filter->addresses);
	vec_deinit(&filter->times);
	free(filter);
}

static struct error *add_name(struct interner *names, const char *name)
{
	return !*name || intern_string(names, name) ? NULL : error_no_memory();
}

static struct error *add_names_from(struct interner *names, const char *path)
{
	SCOPED(text) struct text contents = {};
	size_t before = names->entries.count;

	TRY(file_read(AT_FDCWD, path, &contents));
	if (contents.length && memchr(contents.data, '\0', contents.length))
		return error_hint(error_new(ERROR_BAD_DATA, "%s is not a list of names", path),
				  "save it as UTF-8 text, with one name a line");
	for (char *rest = first_line(&contents), *line; (line = next_line(&rest));)
		TRY(add_name(names, trim(line)));
	return before || names->entries.count ?
		       NULL :
		       error_new(ERROR_BAD_DATA, "%s lists no names", path);
}

static struct error *add_names(struct interner *names, const struct string_vec *items)
{
	vec_for_each(item, items)
		TRY(starts_with(*item, FILE_PREFIX) ?
			    add_names_from(names, *item + strlen(FILE_PREFIX)) :
			    add_name(names, *item));
	return NULL;
}

static struct error *add_addresses(struct filter *filter)
{
	vec_for_each(name, &filter->symbols.entries) {
		char *end;
		uint64_t address = strtoull(name->bytes, &end, 16);
		if (!*end)
			TRY(map_set(&filter->addresses, address, 1));
	}
	return NULL;
}

static struct error *add_ids(struct map *ids, const struct string_vec *items, const char *option)
{
	vec_for_each(item, items) {
		int id;
		TRY(error_wrap(parse_int(*item, &id), "%s", option));
		TRY(map_set(ids, id, 1));
	}
	return NULL;
}

static struct error *add_cpus(struct map *cpus, const char *list, const struct header *header)
{
	SCOPED(vec) struct int_vec numbers = {};

	TRY(error_wrap(parse_ranges(list, MAX_CPUS, &numbers), "--cpu"));
	if (!(header_sample_types(header) & PERF_SAMPLE_CPU))
		return error_hint(error_new(ERROR_UNSUPPORTED,
					    "--cpu: the samples do not hold their CPU"),
				  "record with --sample-cpu, -a or -C");
	vec_for_each(cpu, &numbers)
		TRY(map_set(cpus, *cpu, 1));
	return NULL;
}

static struct error *add_through(struct filter *filter, const struct string_vec *items,
				 const struct header *header)
{
	bool has_stacks = false;

	vec_for_each(event, &header->events)
		has_stacks |= event_has_stacks(*event);
	if (!has_stacks)
		return error_hint(
			error_new(ERROR_UNSUPPORTED, "--through: the samples have no stacks"),
			"take them with -g, or choose by the sampled instruction with --symbols");
	return add_names(&filter->through, items);
}

bool filter_options_select_all(const struct filter_options *options)
{
	return !options->comms.count && !options->dsos.count && !options->symbols.count &&
	       !options->through.count && !options->pids.count && !options->tids.count &&
	       !options->cpus && !options->time && !options->states;
}

struct error *filter_create(const struct filter_options *options, const struct header *header,
			    struct filter **ret)
{
	*ret = NULL;
	if (filter_options_select_all(options))
		return NULL;

	SCOPED(filter) struct filter *filter = calloc(1, sizeof(*filter));
	TRY(check_memory(filter));
	filter->states = options->states;
	TRY(add_names(&filter->comms, &options->comms));
	TRY(add_names(&filter->dsos, &options->dsos));
	TRY(add_names(&filter->symbols, &options->symbols));
	TRY(add_addresses(filter));
	if (options->through.count)
		TRY(add_through(filter, &options->through, header));
	TRY(add_ids(&filter->pids, &options->pids, "--pid"));
	TRY(add_ids(&filter->tids, &options->tids, "--tid"));
	if (options->cpus)
		TRY(add_cpus(&filter->cpus, options->cpus, header));
	if (options->time)
		TRY(error_wrap(time_ranges_parse(options->time, header, &filter->times), "--time"));
	*ret = TAKE(filter);
	return NULL;
}

const struct time_ranges *filter_times(const struct filter *filter)
{
	return filter && filter->times.count ? &filter->times : NULL;
}

bool filter_needs_chains(const struct filter *filter)
{
	return filter && filter->through.entries.count;
}

void filter_cache_deinit(struct filter_cache *cache)
{
	map_deinit(&cache->verdicts);
	map_deinit(&cache->verdicts_in_stacks);
}

static bool lists(const struct interner *names, const char *name)
{
	return interner_find(names, name, strlen(name)) != INDEX_NONE;
}

static bool admits(const struct map *ids, int32_t id)
{
	return !ids->count || map_find(ids, id);
}

static bool admits_binary(const struct filter *filter, const struct binary *binary)
{
	if (!binary)
		return lists(&filter->dsos, "[unknown]");
	return lists(&filter->dsos, binary->name) || lists(&filter->dsos, binary->path);
}

static bool lists_name(const void *names, const char *name)
{
	return lists(names, name);
}

static bool admits_symbol(const struct filter *filter, struct location location)
{
	const struct symbol *symbol =
		location.binary ? binary_shown_symbol(location.binary, location.offset) : NULL;
	return symbol && binary_any_name(location.binary, symbol, lists_name, &filter->symbols);
}

static bool admits_code(const struct filter *filter, struct filter_cache *cache,
			const struct sample *sample, const struct space *space)
{
	struct location location = space_locate(space, sample->cpumode, sample->ip);
	uint64_t key = hash_pair((uintptr_t)location.binary, location.offset);
	struct map_entry *known = map_find(&cache->verdicts, key);

	if (filter->dsos.entries.count && !admits_binary(filter, location.binary))
		return false;
	if (!filter->symbols.entries.count || map_find(&filter->addresses, sample->ip))
		return true;
	if (known)
		return known->value;
	bool admitted = admits_symbol(filter, location);
	error_destroy(map_set(&cache->verdicts, key, admitted));
	return admitted;
}

static bool is_in_listed_function(const struct filter *filter, struct filter_cache *cache,
				  struct place place)
{
	uint64_t key = hash_pair((uintptr_t)place.binary + place.is_return_address, place.offset);
	const struct map_entry *known = map_find(&cache->verdicts_in_stacks, key);
	struct place_frame frames[PLACE_FRAMES_MAX];
	bool is_listed = false;

	if (known)
		return known->value;
	for (size_t i = place_frames(&place, WITH_INLINES, frames); i-- && !is_listed;)
		is_listed = (frames[i].function && lists(&filter->through, frames[i].function)) ||
			    (frames[i].symbol &&
			     lists(&filter->through, frames[i].symbol->raw_name));
	error_destroy(map_set(&cache->verdicts_in_stacks, key, is_listed));
	return is_listed;
}

static bool admits_stack(const struct filter *filter, struct filter_cache *cache,
			 const struct observation *seen)
{
	const struct sample *sample = seen->sample;
	struct chain chain = seen->chain.length ? seen->chain : (struct chain){ &sample->ip, 1 };

	for (struct chain_frame frame = chain_start(chain, sample->cpumode); chain_next(&frame);)
		if (is_in_listed_function(filter, cache,
					  place_at(&seen->task.space, frame.cpumode, frame.address,
						   frame.is_return_address, NULL)))
			return true;
	return false;
}

enum verdict filter_judge(const struct filter *filter, struct filter_cache *cache,
			  const struct observation *seen)
{
	const struct sample *sample = seen->sample;
	const struct task *task = &seen->task;

	if (!time_ranges_meet(&filter->times, seen->start, seen->end) ||
	    !admits(&filter->cpus, sample->cpu) ||
	    filter->states == (seen->off_cpu ? ONLY_ON_CPU : ONLY_OFF_CPU))
		return SAMPLE_OUT_OF_RANGE;
	if (!admits(&filter->pids, task->pid) || !admits(&filter->tids, task->tid) ||
	    (filter->comms.entries.count && !lists(&filter->comms, task->comm)))
		return SAMPLE_UNWANTED;
	if ((filter->dsos.entries.count || filter->symbols.entries.count) &&
	    !admits_code(filter, cache, sample, &task->space))
		return SAMPLE_UNWANTED;
	if (filter_needs_chains(filter) && !admits_stack(filter, cache, seen))
		return SAMPLE_UNWANTED;
	return SAMPLE_PASSES;
}

static struct observation part_within(struct observation seen, const struct time_range *range)
{
	seen.start = max(seen.start, range->first);
	seen.end = min(seen.end, range->last);
	seen.weight = seen.end - min(seen.start, seen.end);
	return seen;
}

uint64_t filter_weigh(const struct filter *filter, const struct observation *seen)
{
	uint64_t weight = 0;

	if (seen->start == seen->end || !filter->times.count)
		return seen->weight;
	vec_for_each(range, &filter->times)
		weight += part_within(*seen, range).weight;
	return weight;
}

struct error *filter_cut(const struct filter *filter, const struct observation *seen,
			 struct consumer *consumer)
{
	if (!filter->times.count)
		return consumer->sample(consumer, seen);
	vec_for_each(range, &filter->times) {
		struct observation part = part_within(*seen, range);
		if (part.weight)
			TRY(consumer->sample(consumer, &part));
	}
	return NULL;
}

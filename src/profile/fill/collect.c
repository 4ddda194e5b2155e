#include "profile/fill/collect.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/workers.h"
#include "binary/binary.h"
#include "process/language.h"
#include "profile/fill/build.h"
#include "profile/fill/fields.h"
#include "profile/fill/leaves.h"
#include "source/wait.h"

// Both caches are direct-mapped: a miss costs only a look-up in the profile.
#define FRAME_CACHE_SIZE 32768
#define THREAD_CACHE_SIZE 256

struct cached_frame {
	uint64_t address, generation;
	uint32_t frame;
	uint8_t cpumode, kind;
};

struct cached_thread {
	const char *comm; // The machine's.
	int32_t pid, tid;
	uint32_t thread;
};

struct collector {
	struct consumer consumer;
	const struct source *source;
	struct collect_options options;
	struct profile *profile;
	struct u32_vec events;	       // From the source's to the profile's, or PROFILE_NONE.
	const struct collector *first; // Of a pass's collectors, the one given the side records.
	struct map namespaces;	       // From a tid to the text of its cgroup namespace.
	struct arena arena;
	struct u32_vec stack;
	struct profile_tally held[PROFILE_BATCH];
	size_t held_count;
	struct leaves leaves;

	// The rest holds ids of the profile, and is forgotten when they change.
	uint32_t epoch;
	struct map modules; // From a binary to a module.
	struct cached_thread threads[THREAD_CACHE_SIZE];
	struct cached_frame frames[FRAME_CACHE_SIZE];
};

/** A pipe can bring more as it goes. */
static struct error *add_new_events(struct collector *collector)
{
	const struct collect_options *options = &collector->options;
	struct u32_vec *ids = &collector->events;

	while (ids->count < collector->source->events.count) {
		const struct source_event *from = collector->source->events.items[ids->count];
		bool follows = from->leader < ids->count && !options->event;
		struct profile_event event = {
			.name = from->name,
			.unit = options->branches || options->by_latency ? UNIT_EVENTS : from->unit,
			.leader = follows ? ids->items[from->leader] :
					    collector->profile->events.count,
			.group_name = options->event ? NULL : from->group_name,
			.format = from->format,
			.labels = from->labels,
			.has_stacks = from->has_stacks,
			.counts_blocks = from->counts_blocks,
			.is_estimate = from->is_estimate,
			.is_wall_clock = from->is_wall_clock,
		};
		TRY(vec_push(ids, PROFILE_NONE));
		if (!options->event || !strcmp(options->event, from->name))
			TRY(profile_add_event(collector->profile, &event, vec_last(ids)));
	}
	return NULL;
}

static struct error *add_module(struct collector *collector, const struct location *location,
				uint32_t *id)
{
	struct profile_module module = { .name = UNKNOWN_NAME, .path = UNKNOWN_NAME };

	if (location->binary)
		module = (struct profile_module){ location->binary->name, location->binary->path,
						  location->binary };
	if (location->mapping)
		module.mapped_size = location->mapping->end - location->mapping->start;
	TRY(profile_add_module(collector->profile, &module, id));
	return map_set(&collector->modules, (uintptr_t)location->binary, *id);
}

static inline struct error *find_module(struct collector *collector,
					const struct location *location, uint32_t *id)
{
	struct map_entry *known = map_find(&collector->modules, (uintptr_t)location->binary);

	if (unlikely(!known))
		return add_module(collector, location, id);
	*id = known->value;
	return NULL;
}

static struct error *add_frame(struct collector *collector, const struct space *space,
			       struct cached_frame *key)
{
	if (is_label(key->address))
		return profile_add_label(collector->profile, label_name(key->address), LEVEL_USER,
					 &key->frame);

	const struct mapping *mapping;
	struct place place = place_at(space, key->cpumode, key->address, key->kind == FRAME_RETURN,
				      &mapping);
	struct profile_frame frame = {
		.offset = place.offset,
		.address = place.address,
		.kind = key->kind,
		.level = place.level,
	};
	TRY(find_module(collector, &(struct location){ mapping, place.binary }, &frame.module));
	return profile_add_frame(collector->profile, &frame, &key->frame);
}

static inline struct error *find_frame(struct collector *collector, const struct space *space,
				       uint64_t address, uint8_t cpumode, enum frame_kind kind,
				       uint32_t *frame)
{
	struct cached_frame *cached =
		&collector
			 ->frames[hash_u64(address + (space->generation << 40)) % FRAME_CACHE_SIZE];

	if (unlikely(cached->address != address || cached->generation != space->generation ||
		     cached->cpumode != cpumode || cached->kind != kind)) {
		struct cached_frame fresh = { address, space->generation, 0, cpumode, kind };
		TRY(add_frame(collector, space, &fresh));
		*cached = fresh;
	}
	*frame = cached->frame;
	return NULL;
}

static struct error *find_thread(struct collector *collector, const struct observation *seen,
				 uint32_t *id)
{
	const struct task *task = &seen->task;
	struct cached_thread *cached = &collector->threads[(uint32_t)task->tid % THREAD_CACHE_SIZE];

	if (unlikely(cached->comm != task->comm || cached->tid != task->tid ||
		     cached->pid != task->pid)) {
		struct profile_thread thread = { task->pid, task->tid, task->comm };
		if (collector->options.by_comm)
			thread.pid = thread.tid = -1;
		TRY(profile_add_thread(collector->profile, &thread, id));
		*cached = (struct cached_thread){ task->comm, task->pid, task->tid, *id };
	}
	*id = cached->thread;
	uint64_t *last_time = &collector->profile->threads.items[*id].last_time;
	*last_time = max(*last_time, seen->sample->time);
	return NULL;
}

static inline struct error *add_chain(struct collector *collector, const struct space *space,
				      struct chain chain, unsigned cpumode)
{
	struct u32_vec *stack = &collector->stack;
	size_t depth = stack->count;
	size_t limit = depth + (collector->options.max_stack ?: UINT32_MAX);

	TRY(vec_reserve(stack, depth + chain.length));
	uint32_t *frames = stack->items;
	for (struct chain_frame at = chain_start(chain, cpumode); depth < limit && chain_next(&at);)
		TRY(find_frame(collector, space, at.address, at.cpumode,
			       at.is_return_address ? FRAME_RETURN : FRAME_SAMPLED,
			       &frames[depth++]));
	stack->count = depth;
	return NULL;
}

static struct error *add_waker(struct collector *collector, const struct waker *waker,
			       uint64_t time)
{
	uint64_t room[WAKER_DEPTH_MAX];
	struct task task;
	uint32_t frame;
	char name[96];

	collector->profile->has_wakers = true;
	if (waker->chain_length) {
		machine_task(collector->source->machine, waker->pid, waker->tid, time, &task);
		TRY(add_chain(collector, &task.space, waker_chain(waker, room),
			      PERF_RECORD_MISC_USER));
	}
	snprintf(name, sizeof(name), waker->kind < WAKER_UNOBSERVED ? "%s" : "[woken by %.64s]",
		 waker->name);
	TRY(profile_add_label(collector->profile, name, LEVEL_USER, &frame));
	return vec_push(&collector->stack, frame);
}

static struct error *find_stack(struct collector *collector, const struct observation *seen,
				struct profile_tally *tally)
{
	struct u32_vec *stack = &collector->stack;
	const struct space space = seen->task.space;

	stack->count = 0;
	if (unlikely(seen->waker) && collector->options.wakers)
		TRY(add_waker(collector, seen->waker, seen->end));
	size_t own = stack->count;
	TRY(add_chain(collector, &space, seen->chain, seen->sample->cpumode));
	if (stack->count == own)
		TRY(vec_push(stack, tally->leaf));
	if (own)
		tally->leaf = stack->items[0];
	return profile_add_stack(collector->profile, stack->items, stack->count, &tally->stack);
}

static struct error *find_language_caller(struct collector *collector,
					  const struct observation *seen,
					  struct profile_tally *tally)
{
	const struct sample *sample = seen->sample;
	uint32_t frames[2] = { tally->leaf }, at = 0;

	while (at < sample->callchain_length && !is_language_address(sample->callchain[at]))
		at++;
	if (at == sample->callchain_length || is_language_address(sample->ip))
		return NULL;
	TRY(find_frame(collector, &seen->task.space, sample->callchain[at], PERF_RECORD_MISC_USER,
		       FRAME_RETURN, &frames[1]));
	return profile_add_stack(collector->profile, frames, 2, &tally->stack);
}

static struct error *keep_bytes(struct collector *collector, const void *bytes, size_t size,
				uint64_t *value)
{
	uint32_t id;

	TRY(intern_bytes(&collector->profile->strings, bytes ?: "", size, &id));
	*value = id;
	return NULL;
}

static struct error *keep_frame(struct collector *collector, const struct observation *seen,
				uint64_t address, enum frame_kind kind, uint64_t *value)
{
	uint8_t cpumode = kind == FRAME_DATA && !address ? seen->sample->cpumode : ANY_CPUMODE;
	uint32_t frame;

	TRY(find_frame(collector, &seen->task.space, address, cpumode, kind, &frame));
	*value = frame;
	return NULL;
}

static struct error *find_field(struct collector *collector, const struct observation *seen,
				const struct branch *branch, enum profile_field field,
				uint64_t *value)
{
	const char *text;

	switch (field) {
	case FIELD_DATA_FRAME:
		return keep_frame(collector, seen, seen->sample->addr, FRAME_DATA, value);
	case FIELD_BRANCH_FROM:
		return keep_frame(collector, seen, branch->from, FRAME_SAMPLED, value);
	case FIELD_BRANCH_TO:
		return keep_frame(collector, seen, branch->to, FRAME_SAMPLED, value);
	case FIELD_RAW:
		return keep_bytes(collector, seen->sample->raw, seen->sample->raw_size, value);
	case FIELD_CGROUP_ID:
		text = map_pointer(&collector->first->namespaces, (uint32_t)seen->sample->tid) ?:
			       "0/0x0";
		return keep_bytes(collector, text, strlen(text), value);
	default:
		if (field < FIELD_DATA_FRAME) {
			*value = field_number(collector->source, collector->profile->time_quantum,
					      seen, branch, field);
			return NULL;
		}
		text = field_text(collector->source, seen, field);
		return keep_bytes(collector, text, strlen(text), value);
	}
}

static struct error *find_fields(struct collector *collector, const struct observation *seen,
				 const struct branch *branch, uint32_t *id)
{
	uint64_t values[FIELD_COUNT];

	for (uint32_t mask = collector->profile->field_mask; mask; mask &= mask - 1)
		TRY(find_field(collector, seen, branch, __builtin_ctz(mask),
			       &values[__builtin_ctz(mask)]));
	return profile_add_fields(collector->profile, values, id);
}

static void forget_ids(struct collector *collector)
{
	collector->epoch = collector->profile->epoch;
	map_deinit(&collector->modules);
	memset(collector->threads, 0, sizeof(collector->threads));
	memset(collector->frames, 0, sizeof(collector->frames));
}

/** The part of a tally that a sample shares with its branches. */
static inline struct error *start_tally(struct collector *collector, const struct observation *seen,
					struct profile_tally *tally)
{
	const struct sample *sample = seen->sample;
	struct profile *profile = collector->profile;

	if (unlikely(collector->epoch != profile->epoch))
		forget_ids(collector);
	if (unlikely(seen->event->index >= collector->events.count))
		TRY(add_new_events(collector));
	*tally = (struct profile_tally){
		.event = collector->events.items[seen->event->index],
		.stack = PROFILE_NONE,
		.off_cpu = seen->off_cpu,
		.weight = { collector->options.by_latency ? sample->weight ?: 1 : seen->weight, 1 },
	};
	if (unlikely(tally->event == PROFILE_NONE))
		return NULL;
	if (unlikely(collector->options.tells_noise))
		tally->weight.squares = (double)tally->weight.period * (double)tally->weight.period;
	if (unlikely(seen->event->counts_blocks)) // A block that could not be missed adds no noise.
		tally->weight = (struct weight){
			seen->weight, seen->blocks,
			(double)seen->weight * (double)(seen->weight - seen->block_size)
		};
	if (unlikely(seen->end < profile->first_time || !profile->first_time))
		profile->first_time = seen->end;
	profile->last_time = max(profile->last_time, seen->end);
	return find_thread(collector, seen, &tally->thread);
}

struct error *collector_describe(struct collector *collector, const struct observation *seen,
				 struct profile_tally *tally)
{
	static const struct branch no_branch;

	TRY(start_tally(collector, seen, tally));
	if (tally->event == PROFILE_NONE)
		return NULL;
	TRY(find_frame(collector, &seen->task.space, seen->sample->ip, seen->sample->cpumode,
		       FRAME_SAMPLED, &tally->leaf));
	if (collector->options.stacks)
		TRY(find_stack(collector, seen, tally));
	else if (collector->options.language_callers)
		TRY(find_language_caller(collector, seen, tally));
	if (!collector->profile->field_mask)
		return NULL;
	return find_fields(collector, seen, &no_branch, &tally->fields);
}

static struct error *add_held(struct collector *collector)
{
	size_t count = collector->held_count;

	collector->held_count = 0;
	return profile_add_many(collector->profile, collector->held, count);
}

/** Nobody looks at the profile while a recording is read, so its tallies can go in together. */
static inline struct error *hold(struct collector *collector, const struct profile_tally *tally)
{
	if (collector->source->is_live)
		return profile_add(collector->profile, tally);
	collector->held[collector->held_count++] = *tally;
	return collector->held_count == PROFILE_BATCH ? add_held(collector) : NULL;
}

static struct error *take_sample(struct consumer *consumer, const struct observation *seen)
{
	struct collector *collector = container_of(consumer, struct collector, consumer);
	struct profile_tally tally;

	TRY(collector_describe(collector, seen, &tally));
	if (tally.event == PROFILE_NONE)
		return NULL;
	return hold(collector, &tally);
}

/** take_sample() for a recording of which only the sampled instructions are wanted. */
static struct error *take_leaf(struct consumer *consumer, const struct observation *seen)
{
	struct collector *collector = container_of(consumer, struct collector, consumer);
	const struct sample *sample = seen->sample;
	struct profile_tally tally;
	struct profile_frame frame;

	if (is_label(sample->ip) || seen->event->counts_blocks ||
	    (collector->options.language_callers && sample->callchain_length))
		return take_sample(consumer, seen);
	TRY(start_tally(collector, seen, &tally));
	if (tally.event == PROFILE_NONE)
		return NULL;
	struct location location = space_locate(&seen->task.space, sample->cpumode, sample->ip);
	frame.offset = location.offset;
	frame.address = sample->ip;
	frame.level = code_level_of(sample->cpumode);
	TRY(find_module(collector, &location, &frame.module));
	return leaves_add(&collector->leaves, collector->profile, &tally, &frame);
}

static struct error *take_branches(struct consumer *consumer, const struct observation *seen)
{
	struct collector *collector = container_of(consumer, struct collector, consumer);
	struct profile_tally tally;

	TRY(start_tally(collector, seen, &tally));
	tally.weight = (struct weight){ 1, 1 };
	for (uint32_t i = 0; tally.event != PROFILE_NONE && i < seen->sample->branch_count; i++) {
		const struct branch *branch = &seen->sample->branches[i];

		TRY(find_frame(collector, &seen->task.space, branch->to, ANY_CPUMODE, FRAME_SAMPLED,
			       &tally.leaf));
		TRY(find_fields(collector, seen, branch, &tally.fields));
		TRY(hold(collector, &tally));
	}
	return NULL;
}

static struct error *note_namespaces(struct collector *collector,
				     const struct side_namespaces *namespaces)
{
	if (namespaces->count <= CGROUP_NS_INDEX)
		return NULL;
	struct namespace_link link = namespaces->links[CGROUP_NS_INDEX];
	char *id = arena_printf(&collector->arena, "%" PRIu64 "/0x%" PRIx64, link.device,
				link.inode);
	return id ? map_set_pointer(&collector->namespaces, (uint32_t)namespaces->tid, id) :
		    error_no_memory();
}

static struct error *take_side(struct consumer *consumer, const struct side_observation *seen)
{
	struct collector *collector = container_of(consumer, struct collector, consumer);

	if (seen->side->type == PERF_RECORD_NAMESPACES &&
	    collector->profile->field_mask & FIELD_BIT(FIELD_CGROUP_ID))
		return note_namespaces(collector, &seen->side->namespaces);
	return NULL;
}

// The profile holds the binaries that the caches lead to, but only copies of the names.
static struct error *forget_threads(struct consumer *consumer, const struct binary_vec *binaries)
{
	struct collector *collector = container_of(consumer, struct collector, consumer);

	memset(collector->threads, 0, sizeof(collector->threads));
	return NULL;
}

struct error *collector_create(const struct source *source, const struct collect_options *options,
			       struct profile *profile, struct collector **ret)
{
	SCOPED(collector) struct collector *collector = calloc(1, sizeof(*collector));

	TRY(check_memory(collector));
	collector->consumer = (struct consumer){
		.sample = options->branches ? take_branches : take_sample,
		.side = take_side,
		.forget = forget_threads,
		.ignores_chains = !options->stacks,
		.explains_waits = true,
		.keeps_kernel_of_waits = options->kernel_of_waits,
	};
	collector->source = source;
	collector->options = *options;
	collector->profile = profile;
	collector->first = collector;
	collector->epoch = profile->epoch;
	TRY(add_new_events(collector));
	*ret = TAKE(collector);
	return NULL;
}

void collector_destroy(struct collector *collector)
{
	if (!collector)
		return;
	vec_deinit(&collector->events);
	vec_deinit(&collector->stack);
	leaves_deinit(&collector->leaves);
	map_deinit(&collector->namespaces);
	map_deinit(&collector->modules);
	arena_deinit(&collector->arena);
	free(collector);
}

struct consumer *collector_consumer(struct collector *collector)
{
	return &collector->consumer;
}

/** Each worker fills a profile of its own. */
struct pass {
	VEC(struct profile) profiles;
	VEC(struct collector *) collectors;
	VEC(struct consumer *) consumers;
};

static void pass_deinit(struct pass *pass)
{
	vec_for_each(collector, &pass->collectors)
		collector_destroy(*collector);
	vec_for_each(profile, &pass->profiles)
		profile_deinit(profile);
	vec_deinit(&pass->profiles);
	vec_deinit(&pass->collectors);
	vec_deinit(&pass->consumers);
}
DEFINE_SCOPED_VALUE(pass);

static struct error *pass_init(struct pass *pass, struct replay *replay,
			       const struct collect_options *options, const struct profile *model)
{
	unsigned count = workers_available();

	TRY(vec_resize(&pass->profiles, count));
	TRY(vec_resize(&pass->collectors, count));
	for (unsigned i = 0; i < count; i++) {
		struct profile *profile = &pass->profiles.items[i];
		struct collector **collector = &pass->collectors.items[i];

		profile->field_mask = model->field_mask;
		profile->time_quantum = model->time_quantum;
		TRY(collector_create(&replay->source, options, profile, collector));
		if (!options->stacks && !options->branches && !options->tells_noise &&
		    !model->field_mask)
			(*collector)->consumer.sample = take_leaf;
		(*collector)->first = pass->collectors.items[0];
		TRY(vec_push(&pass->consumers, &(*collector)->consumer));
	}
	return NULL;
}

static struct error *add_the_rest(void *context, unsigned worker)
{
	struct collector *collector = ((struct pass *)context)->collectors.items[worker];

	TRY(add_held(collector));
	return leaves_flush(&collector->leaves, collector->profile);
}

static struct error *add_totals(struct collector *collector)
{
	const struct totals *totals = &collector->source->totals;
	bool weighs_alike = !collector->options.branches && !collector->options.by_latency;

	TRY(add_new_events(collector));
	for (size_t i = 0; weighs_alike && i < totals->unwanted.count; i++) {
		struct unwanted unwanted = totals->unwanted.items[i];
		uint32_t event = collector->events.items[i];
		if (event != PROFILE_NONE)
			weight_add(&collector->profile->events.items[event].excluded,
				   (struct weight){ unwanted.weight, unwanted.samples });
	}
	collector->profile->lost_samples = totals_lost(totals);
	return NULL;
}

static bool is_blank(const struct profile *profile)
{
	vec_for_each(event, &profile->events)
		if (event->total.samples || event->excluded.samples)
			return false;
	return !profile->lost_samples;
}

struct error *collect_recording(struct replay *replay, const struct collect_options *options,
				struct profile *profile)
{
	SCOPED(pass) struct pass pass = {};

	TRY(pass_init(&pass, replay, options, profile));
	TRY(replay_in_any_order(replay, pass.consumers.items, pass.consumers.count));
	TRY(workers_run(pass.collectors.count, add_the_rest, &pass));
	TRY(add_totals(pass.collectors.items[0]));

	vec_for_each(part, &pass.profiles) {
		if (is_blank(profile) && part->tallies.count)
			swap(*profile, *part);
		else
			TRY(profile_merge(profile, part));
		profile_deinit(part);
	}
	return NULL;
}

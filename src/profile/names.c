#include "profile/names.h"

#include <stdatomic.h>

#include "base/containers/map.h"
#include "base/workers.h"

// Fewer frames than this are not worth starting threads for.
#define MANY_FRAMES 4096

struct namer {
	struct map functions; // From a symbol and a level to a function's id.
	struct map
		told_frames; // From a folded frame and its caller to the frame with the right name.
	struct text address;
	// Where only symbols are wanted, workers may have found those of the frames from .first on.
	const struct symbol **symbols;
	size_t first;
};

static void namer_deinit(struct namer *namer)
{
	map_deinit(&namer->functions);
	map_deinit(&namer->told_frames);
	text_deinit(&namer->address);
	free(namer->symbols);
}
DEFINE_SCOPED_VALUE(namer);

static struct error *add_function(struct profile *profile, const struct naming *naming,
				  struct profile_function function, uint32_t *id)
{
	const struct profile_module *modules = profile->modules.items;
	const char *module_name = modules[function.module].name;

	function.name = profile_string(profile, function.name);
	TRY(check_memory(function.name));
	uint64_t hash = hash_pair((uintptr_t)function.name, (uintptr_t)module_name) +
			(naming->by_name ? 0 : hash_u64(function.start));
	index_for_each_match(at, &profile->function_index, hash) {
		const struct profile_function *known = &profile->functions.items[at];
		if (known->name == function.name && modules[known->module].name == module_name &&
		    (naming->by_name || known->start == function.start) &&
		    known->inlined == function.inlined && known->level == function.level) {
			*id = at;
			return NULL;
		}
	}
	*id = profile->functions.count;
	TRY(vec_push(&profile->functions, function));
	return index_add(&profile->function_index, hash, *id);
}

static bool is_asked_about(const struct naming *naming, const struct binary *binary)
{
	return binary && !naming->none && !(naming->no_kernel && binary_is_kernel(binary));
}

static unsigned details_of(const struct naming *naming, const struct profile_frame *frame)
{
	if (frame->kind == FRAME_DATA)
		return 0;
	return (naming->inlines ? WITH_INLINES : 0) | (naming->lines ? WITH_LINES : 0);
}

static struct error *find_symbols_function(struct profile *profile, const struct naming *naming,
					   struct profile_frame *frame,
					   const struct place_frame *holder, struct map *functions)
{
	// A symbol's alignment leaves three bits free.
	uint64_t key = (uintptr_t)holder->symbol | frame->level;
	const struct map_entry *known = map_find(functions, key);

	if (known) {
		frame->function = known->value;
		return NULL;
	}
	struct profile_function function = {
		.name = binary_symbol_name(profile->modules.items[frame->module].binary,
					   holder->symbol),
		.module = frame->module,
		.start = holder->symbol->start,
		.size = holder->symbol->size,
		.resolved = true,
		.nameless = holder->symbol->is_nameless,
		.folded = holder->symbol->folded,
		.level = frame->level,
	};
	profile->has_folded_functions |= function.folded;
	TRY(add_function(profile, naming, function, &frame->function));
	return map_set(functions, key, frame->function);
}

static struct error *find_function(struct profile *profile, const struct naming *naming,
				   struct profile_frame *frame, const struct place_frame *holder,
				   struct namer *namer)
{
	struct text *address = &namer->address;
	const struct binary *binary = profile->modules.items[frame->module].binary;
	struct profile_function function = { .module = frame->module, .level = frame->level };

	if (frame->kind == FRAME_LABEL || frame->kind == FRAME_TRUNCATED) {
		function.name = interner_bytes(&profile->strings, frame->offset);
		function.resolved = true;
		function.truncated = frame->kind == FRAME_TRUNCATED;
	} else if (holder->symbol) {
		return find_symbols_function(profile, naming, frame, holder, &namer->functions);
	} else if (naming->no_addresses) {
		function.name = UNKNOWN_NAME;
		function.resolved = true;
	} else {
		// In generated code an offset tells times apart, and means nothing to a reader.
		bool is_generated = binary && binary->kind == BINARY_GENERATED;
		function.start = naming->none ? 0 : is_generated ? frame->address : frame->offset;
		address->length = 0;
		text_add(address, "0x");
		text_hex(address, function.start, 0);
		TRY(text_flush(address));
		function.name = text_string(address);
	}
	return add_function(profile, naming, function, &frame->function);
}

static struct error *set_line(struct profile *profile, struct profile_frame *frame,
			      const struct place_frame *source)
{
	if (!source->file)
		return NULL;
	frame->line = source->line;
	frame->file = profile_string(profile, source->file);
	return frame->file ? NULL : error_no_memory();
}

static struct error *add_inlined(struct profile *profile, const struct naming *naming,
				 uint32_t outer, const struct place_frame *source)
{
	const struct profile_frame *holder = &profile->frames.items[outer];
	struct profile_function function = {
		.name = source->function,
		.module = holder->module,
		.level = holder->level,
		.start_line = source->start_line,
		.resolved = true,
		.inlined = true,
	};
	struct profile_frame frame = {
		.offset = holder->offset,
		.address = holder->address,
		.module = holder->module,
		.kind = holder->kind,
		.level = holder->level,
		.inlined = true,
	};

	TRY(add_function(profile, naming, function, &frame.function));
	TRY(set_line(profile, &frame, source));
	TRY(vec_push(&profile->frames, frame));
	profile->frames.items[outer].inlined_count++;
	return NULL;
}

static struct error *name_frame(struct profile *profile, const struct naming *naming, uint32_t id,
				struct namer *namer)
{
	struct profile_frame *frame = &profile->frames.items[id];
	struct place place = profile_place_of(profile, frame);
	struct place_frame found[PLACE_FRAMES_MAX];
	size_t inlined = 0;

	found[0] = (struct place_frame){ .symbol = namer->symbols ?
							   namer->symbols[id - namer->first] :
							   NULL };
	if (is_asked_about(naming, place.binary) && !found->symbol)
		inlined = place_frames(&place, details_of(naming, frame), found) - 1;
	TRY(find_function(profile, naming, frame, &found[inlined], namer));
	TRY(set_line(profile, frame, &found[inlined]));
	frame->first_inlined = profile->frames.count;
	for (size_t i = 0; i < inlined; i++)
		TRY(add_inlined(profile, naming, id, &found[i]));
	return NULL;
}

/** Replace the folded frame *@id by one with the name that @caller tells, if it does. */
static struct error *tell_frame(struct profile *profile, const struct naming *naming,
				uint32_t caller, uint32_t *id, struct namer *namer)
{
	uint64_t key = (uint64_t)*id << 32 | caller;
	const struct map_entry *known = map_find(&namer->told_frames, key);
	if (known) {
		*id = known->value;
		return NULL;
	}
	struct profile_frame frame = profile->frames.items[*id];
	struct profile_function function = profile->functions.items[frame.function];
	struct place place = profile_place_of(profile, &frame);
	struct place call = profile_place_of(profile, &profile->frames.items[caller]);
	if ((function.name = place_called_from(&place, &call))) {
		TRY(add_function(profile, naming, function, &frame.function));
		TRY(vec_push(&profile->frames, frame));
		*id = profile->named_frames++;
	}
	return map_set(&namer->told_frames, key, *id);
}

static struct error *tell_folded(struct profile *profile, const struct naming *naming,
				 struct profile_stack *stack, struct namer *namer)
{
	uint32_t *own = NULL;
	for (uint32_t i = 0; i + 1 < stack->depth; i++) {
		uint32_t id = stack->frames[i];
		if (profile_function_of(profile, id)->folded)
			TRY(tell_frame(profile, naming, stack->frames[i + 1], &id, namer));
		if (id == stack->frames[i])
			continue;
		own = own ?: arena_copy(&profile->arena, stack->frames, stack->depth * sizeof(id));
		TRY(check_memory(own));
		own[i] = id;
		stack->frames = own;
	}
	return NULL;
}

/** A tally's own weight goes to the function that its stack has been told. */
static void tell_leaves(struct profile *profile)
{
	vec_for_each(tally, &profile->tallies) {
		if (tally->stack == PROFILE_NONE)
			continue;
		const uint32_t *recorded = interner_bytes(&profile->recorded_stacks, tally->stack);
		uint32_t told = profile->stacks.items[tally->stack].frames[0];
		if (*recorded == tally->leaf && profile_function_of(profile, told)->folded)
			tally->leaf = told;
	}
}

/** Most stacks have no inlined frames, and share the memory of the recorded one. */
static struct error *insert_inlined(struct profile *profile, struct profile_stack *stack)
{
	const struct profile_frame *frames = profile->frames.items;
	size_t depth = stack->depth;

	for (uint32_t i = 0; i < stack->depth; i++)
		depth += frames[stack->frames[i]].inlined_count;
	if (depth == stack->depth)
		return NULL;

	uint32_t *longer = arena_array(&profile->arena, depth, sizeof(*longer)), *next = longer;
	TRY(check_memory(longer));
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct profile_frame *frame = &frames[stack->frames[i]];
		for (uint32_t inner = 0; inner < frame->inlined_count; inner++)
			*next++ = frame->first_inlined + inner;
		*next++ = stack->frames[i];
	}
	*stack = (struct profile_stack){ longer, depth };
	return NULL;
}

struct loading {
	const struct profile *profile;
	const struct naming *naming;
	const struct symbol **symbols; // May be NULL.
	atomic_uint *owners;	       // For each module, the worker that loads it, plus one.
};

/** Each worker takes the binaries that it is first to reach, and reads what naming will need. */
static struct error *load_some(void *context, unsigned worker)
{
	const struct loading *loading = context;
	const struct profile *profile = loading->profile;
	const struct naming *naming = loading->naming;
	struct place_frame found[PLACE_FRAMES_MAX];

	for (size_t id = profile->named_frames; id < profile->frames.count; id++) {
		const struct profile_frame *frame = &profile->frames.items[id];
		struct place place = profile_place_of(profile, frame);
		unsigned owner = loading->owners[frame->module],
			 details = details_of(naming, frame);

		if (!is_asked_about(naming, place.binary) || frame->kind == FRAME_DATA)
			continue;
		bool is_first = !owner &&
				atomic_compare_exchange_strong(&loading->owners[frame->module],
							       &owner, worker + 1);
		if (!is_first && owner != worker + 1)
			continue;
		place_frames(&place, details, found);
		if (loading->symbols)
			loading->symbols[id - profile->named_frames] = found->symbol;
	}
	return NULL;
}

static struct error *load_binaries(const struct profile *profile, const struct naming *naming,
				   struct namer *namer)
{
	size_t count = profile->frames.count - profile->named_frames;
	if (naming->none || count < MANY_FRAMES)
		return NULL;

	SCOPED(free) atomic_uint *owners = calloc(profile->modules.count, sizeof(*owners));
	TRY(check_memory(owners));
	if (!naming->inlines && !naming->lines) {
		namer->first = profile->named_frames;
		namer->symbols = calloc(count, sizeof(struct symbol *));
		TRY(check_memory(namer->symbols));
	}
	return workers_run(workers_available(), load_some,
			   &(struct loading){ profile, naming, namer->symbols, owners });
}

struct error *profile_name(struct profile *profile, const struct naming *naming)
{
	SCOPED(namer) struct namer namer = {};

	TRY(load_binaries(profile, naming, &namer));
	for (; profile->named_frames < profile->frames.count; profile->named_frames++)
		if (!profile->frames.items[profile->named_frames].inlined)
			TRY(name_frame(profile, naming, profile->named_frames, &namer));
	while (profile->stacks.count < profile->recorded_stacks.entries.count) {
		struct interned recorded =
			profile->recorded_stacks.entries.items[profile->stacks.count];
		struct profile_stack stack = { recorded.bytes, recorded.size / sizeof(uint32_t) };

		if (profile->has_folded_functions)
			TRY(tell_folded(profile, naming, &stack, &namer));
		if (naming->inlines)
			TRY(insert_inlined(profile, &stack));
		TRY(vec_push(&profile->stacks, stack));
	}
	if (profile->has_folded_functions)
		tell_leaves(profile);
	profile->shows_addresses = naming->shows_addresses;
	return NULL;
}

#include "cmd/show/load.h"

#include <inttypes.h>

#include "analysis/analyses.h"
#include "analysis/waits/path.h"
#include "base/file.h"
#include "base/parse.h"
#include "profile/fill/build.h"
#include "unwind/unwind.h"

static struct error *add_value(const struct option_use *use)
{
	struct string_vec *values = use->field;
	// In the arena, so that the arguments need no clean-up.
	const char **items = arena_array(&use->call->arena, values->count + 1, sizeof(*items));

	TRY(check_memory(items));
	for (size_t i = 0; i < values->count; i++)
		items[i] = values->items[i];
	items[values->count++] = use->value;
	values->items = items;
	return NULL;
}

const struct option_type option_repeated = { VALUE_REQUIRED, add_value };

#define FIELD(member) offsetof(struct load_args, member)
const struct option load_options[] = {
	{ "input", 'i', &option_repeated, FIELD(paths), "FILE",
	  "The recording to read, or - for standard input; several are merged",
	  .differs = "may be given more than once" },
	OPTION_GROUP(input_options, FIELD(input)),
	OPTION_GROUP(naming_options, FIELD(input)),
	OPTION_GROUP(filter_options, FIELD(input)),
	{ "event", 0, &option_string, FIELD(event), "NAME",
	  "Only this event: a recorded one, heap-live, heap-allocated, heap-peak, call-time, syscall-time, lock-wait or kmem-allocated",
	  .is_new = true },
	{ "inline", 0, &option_flag, FIELD(inlines), NULL,
	  "Show inlined functions in stacks (the default for unwound stacks)",
	  .given = GIVEN(FIELD(inlines_given)),
	  .differs = "when given, applies to frame-pointer stacks too" },
	{ "max-stack", 0, &option_unsigned, FIELD(max_stack), "N",
	  "Keep only the innermost N frames of each stack",
	  .differs = "there is no default limit, so deep stacks reach their roots" },
	{ "on-cpu", 0, &option_constant, FIELD(input.filter.states), NULL,
	  "Of a --wall recording, only the time spent running", .constant = ONLY_ON_CPU,
	  .is_new = true },
	{ "off-cpu", 0, &option_constant, FIELD(input.filter.states), NULL,
	  "Of a --wall recording, only the time spent waiting", .constant = ONLY_OFF_CPU,
	  .is_new = true },
	{ "wakers", 0, &option_flag, FIELD(wakers), NULL,
	  "Continue each wait's stack with the thread that ended it", .is_new = true },
	{ "critical-path", 0, &option_flag, FIELD(critical_path), NULL,
	  "Only what the end of the main thread, or of --tid, depended on", .is_new = true },
	{ "kernel-waits", 0, &option_flag, FIELD(kernel_of_waits), NULL,
	  "Keep the kernel's frames in the stacks of waits", .is_new = true },
	{},
};

void loaded_deinit(struct loaded *loaded)
{
	profile_deinit(&loaded->profile);
	vec_for_each(replay, &loaded->replays)
		replay_destroy(*replay);
	vec_deinit(&loaded->replays);
}

void loaded_leave(struct loaded *loaded)
{
#ifdef __SANITIZE_ADDRESS__
	loaded_deinit(loaded);
#endif
}

/** --tid then names where the path ends, and is no filter. */
static struct error *take_end_of_path(struct input_args *input, int *tid)
{
	struct string_vec *tids = &input->filter.tids;

	if (tids->count > 1)
		return error_new(ERROR_USAGE, "--critical-path takes one --tid: that of its end");
	if (tids->count)
		TRY(error_wrap(parse_int(tids->items[0], tid), "--tid"));
	tids->count = 0;
	return NULL;
}

/** A NULL @path is the default input. */
static struct error *open_one(struct invocation *call, const struct load_args *args,
			      const char *path, struct loaded *loaded)
{
	struct input_args input = args->input;
	int last_tid = 0;

	if (args->critical_path)
		TRY(take_end_of_path(&input, &last_tid));
	input.joins_core_kinds = !loaded->keeps_core_kinds &&
				 !starts_with(args->event ?: "", "cpu_");
	TRY(vec_push(&loaded->replays, NULL));
	TRY(path ? input_open_path(call, &input, path, vec_last(&loaded->replays)) :
		   input_open(call, &input, vec_last(&loaded->replays)));

	struct source *source = &(*vec_last(&loaded->replays))->source;
	if (args->critical_path)
		TRY(critical_path_add_stage(source, last_tid));
	const char *event = args->event ?: analyses_default(source);
	if (event)
		TRY(analyses_provide(source, event));
	loaded->event = loaded->event ?: event;
	loaded->naming.inlines |= stacks_are_unwound(source->header);
	return NULL;
}

static struct error *check_states(const struct load_args *args, const struct loaded *loaded)
{
	vec_for_each(replay, &loaded->replays)
		vec_for_each(event, &(*replay)->source.events)
			if ((*event)->has_waits)
				return NULL;
	if (args->input.filter.states != ONLY_OFF_CPU && !args->wakers && !args->kernel_of_waits)
		return NULL;
	return error_hint(error_new(ERROR_NOT_FOUND, "the recording holds no time off the CPU"),
			  "record with 'sonde record --wall'");
}

/** "cycles" stands for "cycles:ppp" too. */
static bool is_called(const char *event, const char *name, bool exactly)
{
	return exactly ? !strcmp(event, name) :
			 starts_with(event, name) && event[strlen(name)] == ':';
}

static struct error *find_event(const struct loaded *loaded, const char *name,
				const char **full_name)
{
	SCOPED(text) struct text known = {};

	for (int exactly = 1; exactly >= 0; exactly--) {
		vec_for_each(replay, &loaded->replays) {
			vec_for_each(event, &(*replay)->source.events) {
				*full_name = (*event)->name;
				if (is_called(*full_name, name, exactly))
					return NULL;
				if (exactly)
					text_printf(&known, "%s%s", known.length ? ", " : "",
						    *full_name);
			}
		}
	}
	return error_hint(error_new(ERROR_NOT_FOUND, "the recording has no event '%s'", name),
			  "it has: %s", text_string(&known));
}

struct error *load_open(struct invocation *call, const struct load_args *args,
			struct loaded *loaded)
{
	if (!args->paths.count)
		TRY(open_one(call, args, NULL, loaded));
	vec_for_each(path, &args->paths)
		TRY(open_one(call, args, *path, loaded));
	if (args->inlines_given)
		loaded->naming.inlines = args->inlines;
	loaded->naming.by_name |= loaded->replays.count > 1;
	loaded->naming.shows_addresses = call->persona->keeps_perfs_names;
	loaded->has_symbol_filter = args->input.filter.symbols.count;
	loaded->collect.max_stack = args->max_stack;
	loaded->collect.wakers = args->wakers;
	loaded->collect.kernel_of_waits = args->kernel_of_waits;
	if (loaded->event && loaded->takes_one_event)
		TRY(find_event(loaded, loaded->event, &loaded->collect.event));
	vec_for_each(replay, &loaded->replays) {
		SCOPED(profile) struct profile empty = {};
		SCOPED(collector) struct collector *collector = NULL;
		TRY(collector_create(&(*replay)->source, &loaded->collect, &empty, &collector));
		TRY(profile_merge(&loaded->profile, &empty));
	}
	return check_states(args, loaded);
}

struct error *load_samples(struct loaded *loaded)
{
	loaded->collect.stacks |= loaded->collect.wakers;
	vec_for_each(replay, &loaded->replays)
		TRY(collect_recording(*replay, &loaded->collect, &loaded->profile));
	if (loaded->has_symbol_filter && !loaded->profile.tallies.count)
		notice(loaded->replays.items[0]->source.notices,
		       "-S looks only at the sampled instruction: --through finds a function anywhere in the stack");
	if (loaded->collect.wakers && !loaded->profile.has_wakers)
		notice(loaded->replays.items[0]->source.notices,
		       "--wakers adds nothing: none of these waits has a known waker, and only root records them");
	loaded->naming.inlines &= loaded->collect.stacks;
	return profile_name(&loaded->profile, &loaded->naming);
}

struct error *load_profile(struct invocation *call, const struct load_args *args,
			   struct loaded *loaded)
{
	TRY(load_open(call, args, loaded));
	return load_samples(loaded);
}

struct error *loaded_event(const struct loaded *loaded, const char *name, uint32_t *event)
{
	const struct profile_event *events = loaded->profile.events.items;

	if (name)
		TRY(find_event(loaded, name, &name));
	for (*event = 0; *event < loaded->profile.events.count; ++*event)
		if (name ? !strcmp(events[*event].name, name) : events[*event].total.samples)
			return NULL;
	return error_new(ERROR_NOT_FOUND,
			 "the recording has no samples, or none that pass the filters");
}

bool load_splits_calls(const struct load_args *args)
{
	const struct call_range *calls = &args->input.calls;

	return calls->has_slower && calls->has_faster && calls->faster_than <= calls->slower_than;
}

void load_choose_calls(struct load_args *args, bool is_new)
{
	if (load_splits_calls(args))
		*(is_new ? &args->input.calls.has_faster : &args->input.calls.has_slower) = false;
}

static uint64_t calls_in(const struct loaded *loaded)
{
	uint64_t count = 0;

	vec_for_each(replay, &loaded->replays)
		count += stored_calls_selected(&(*replay)->source);
	return count;
}

struct error *loaded_scale_fast_calls(struct loaded *fast, const struct loaded *slow)
{
	uint64_t fast_count = calls_in(fast), slow_count = calls_in(slow);

	if (!fast_count || !slow_count)
		return error_new(ERROR_NOT_FOUND, "no call is that %s",
				 slow_count ? "fast" : "slow");
	profile_scale(&fast->profile, (double)slow_count / (double)fast_count);
	notice(fast->replays.items[0]->source.notices,
	       "new is %" PRIu64 " slow calls, and old is %" PRIu64 " fast ones, scaled to as many",
	       slow_count, fast_count);
	return NULL;
}

// From the command line to a named profile, for every command that shows one.
//
//	static const struct option demo_options[] = {
//		OPTION_GROUP(load_options, FIELD(load)),
//		{},
//	};
//	SCOPED(loaded) struct loaded loaded = { .collect.stacks = true };
//	TRY(load_profile(call, &args.load, &loaded));
#pragma once

#include "cmd/cli/input.h"
#include "profile/fill/collect.h"
#include "profile/names.h"

/** Starts zeroed. */
struct load_args {
	struct input_args input;
	struct string_vec paths; // Of every -i. Several are merged.
	const char *event;	 // As typed; may be NULL.
	unsigned max_stack;
	bool inlines, inlines_given;
	bool wakers, critical_path, kernel_of_waits;
};

/** A struct string_vec with one item for each use, commas and all. */
extern const struct option_type option_repeated;

/** input_options, naming_options, filter_options, --inline, --event, --max-stack, --on-cpu,
 * --off-cpu. */
extern const struct option load_options[];

/** The caller sets what it needs of .profile.field_mask and .time_quantum, .collect and .naming. */
struct loaded {
	struct profile profile;
	struct collect_options collect; // But for what the options set.
	struct naming naming;		// Likewise.
	bool takes_one_event;		// If --event names one, the profile gets no other.
	bool keeps_core_kinds;		// Apart, on a hybrid CPU. --event can also name one kind.
	const char *event; // That of --event, or else of an analysis that is the default; or NULL.
	VEC(struct replay *) replays;
	bool has_symbol_filter;
};

void loaded_deinit(struct loaded *loaded);
/**
 * For what is kept to the command's end. Freeing it piece by piece would take up to a sixth of
 * the run, so it is left to the exit, except in a build that looks for leaks.
 */
void loaded_leave(struct loaded *loaded);

/** The first half of load_profile(): the headers and the profile's events are then known. */
MUST_CHECK struct error *load_open(struct invocation *call, const struct load_args *args,
				   struct loaded *loaded);
/** The second half: read the samples and name them. */
MUST_CHECK struct error *load_samples(struct loaded *loaded);
MUST_CHECK struct error *load_profile(struct invocation *call, const struct load_args *args,
				      struct loaded *loaded);

/** The event called @name, or with a NULL @name the first that has samples. */
MUST_CHECK struct error *loaded_event(const struct loaded *loaded, const char *name,
				      uint32_t *event);

/** With bounds that no call meets, a comparison's old side is the fast calls, and its new the slow.
 */
bool load_splits_calls(const struct load_args *args);
/** If so, leave @args the bound of one side. */
void load_choose_calls(struct load_args *args, bool is_new);
/** Scale @fast to as many calls as @slow has, and say so. */
MUST_CHECK struct error *loaded_scale_fast_calls(struct loaded *fast, const struct loaded *slow);

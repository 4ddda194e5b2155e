// An option is declared once, in a table that the parser, --help and the docs all read.
//
//	#define FIELD(member) offsetof(struct demo_args, member)
//	static const struct option demo_options[] = {
//		{ "output", 'o', &option_string, FIELD(path), "FILE", "Where to write" },
//		{ "children", 0, &option_flag, FIELD(children), NULL, "Add callees' time" },
//		OPTION_GROUP(verbosity_options, 0),
//		REFUSED("gtk", 0, "use 'sonde flame' for a graphical view"),
//		{},
//	};
//
// A value called FILE or FILES is an input, which no output may replace, unless it is --output's.
//
// The syntax is perf's: -F99, -ag, --freq=99, --freq 99, unique prefixes, and --no-X for X (or
// --X for an option named no-X). An option that is not given leaves its field as it was.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/vec.h"

struct invocation;
struct option;

enum option_arity {
	VALUE_NONE,
	VALUE_REQUIRED,
	VALUE_ATTACHED,	     // Optional, and only as -z3 or --name=3.
	VALUE_UNLESS_OPTION, // Optional: the next word too, unless it starts with '-'.
	VALUE_IF_CHOICE,     // Optional: the next word too, if it is one of .choices.
};

/** One appearance of an option on the command line. */
struct option_use {
	const struct option *option;
	void *field;
	const char *value; // Lives as long as the command. NULL if none was given and no .preset.
	bool negated;
	struct invocation *call;
};

struct option_type {
	enum option_arity arity;
	/** The parser puts the option's name in front of an error. */
	struct error *(*set)(const struct option_use *use);
	bool negatable;
};

struct option {
	const char *name; // NULL if there is only a letter.
	char letter;
	const struct option_type *type;
	size_t offset;
	const char *value_name;
	const char *help; // One phrase with no full stop. NULL hides an alias from --help.
	const char *const *choices;
	const char *preset;	    // Stands in for an optional value that is left out.
	int constant;		    // For option_constant.
	size_t given;		    // .given = GIVEN(FIELD(x)) also sets the bool x.
	const char *differs;	    // How and why it differs from perf's, if it does.
	bool is_new;		    // perf lacks it.
	const char *refusal;	    // Why it is refused, and what to use instead.
	const struct option *group; // More options, whose offsets count from this one's.
};

#define GIVEN(offset) ((offset) + 1)
#define OPTION_GROUP(options, at)                  \
	{                                          \
		.group = (options), .offset = (at) \
	}
#define REFUSED(long_name, short_name, why)                                   \
	{                                                                     \
		.name = (long_name), .letter = (short_name), .refusal = (why) \
	}
#define CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })

extern const struct option_type option_flag;		// bool
extern const struct option_type option_counter;		// int, one more each time
extern const struct option_type option_constant;	// int or enum, set to .constant
extern const struct option_type option_string;		// const char *
extern const struct option_type option_optional_string; // The same, with VALUE_ATTACHED.
extern const struct option_type option_choice;		// int or enum, an index into .choices
extern const struct option_type option_optional_choice; // The same; needs a .preset.
extern const struct option_type option_int;
extern const struct option_type option_unsigned;
extern const struct option_type option_u64;
extern const struct option_type option_double;
extern const struct option_type option_size;	     // uint64_t bytes
extern const struct option_type option_seconds;	     // uint64_t nanoseconds
extern const struct option_type option_milliseconds; // uint64_t nanoseconds
/** For a flag that asks for what sonde always does. Say so in its help. It has no field. */
extern const struct option_type option_already_so;

/** A struct string_vec, split at commas. It is in call->arena: never free it or push onto it. */
extern const struct option_type option_list;
/** Add to such a list as one more use of its option would. */
MUST_CHECK struct error *option_list_add(struct invocation *call, struct string_vec *list,
					 const char *items);

/** The position of @value among the NULL-terminated @choices, in any letter case. */
MUST_CHECK struct error *choose(const char *value, const char *const *choices, int *index);
/** The same for each item of a list with commas. */
MUST_CHECK struct error *choose_each(const char *list, const char *const *choices,
				     struct int_vec *indexes);

/** An option with its groups' offsets added up. */
struct placed_option {
	const struct option *option;
	size_t base;
};
DEFINE_VEC(option_vec, struct placed_option);

/** Append the rows of @options and of its groups. The first with a name or letter counts. */
MUST_CHECK struct error *options_flatten(const struct option *options, struct option_vec *flat);

/** A copy of @placed without the name or letter that an earlier row of @options has taken. */
struct option option_as_reachable(const struct option_vec *options,
				  const struct placed_option *placed);

/**
 * Store the options of @call's command line in @args, and leave the other words in call->argv.
 * After printing --help it returns error_stop(), which a command passes on like any error.
 */
MUST_CHECK struct error *options_parse(struct invocation *call, void *args);

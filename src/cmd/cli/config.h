// perf's configuration files. A setting that sonde shares stands for an option, which is read
// before those of the command line; all others are perf's alone, and are passed over.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/vec.h"
#include "base/notice.h"

#define SYSTEM_CONFIG "/etc/perfconfig"

struct setting {
	const char *key;    // "section.name", in lower case.
	const char *value;  // "true" for a name that stands alone.
	const char *origin; // "FILE:LINE"
	unsigned line;
};

/** A zeroed one is empty. */
struct config {
	VEC(struct setting) settings;
	struct arena arena;
	bool is_being_edited; // So its files may be replaced.
};

/** Read $PERF_CONFIG, or else /etc/perfconfig and then ~/.perfconfig. */
MUST_CHECK struct error *config_load(struct config *config, struct notices *notices);
/** Add the settings of one file, if it exists. */
MUST_CHECK struct error *config_load_file(struct config *config, const char *path,
					  struct notices *notices);

/** The last setting of @key, or NULL. */
const struct setting *config_find(const struct config *config, const char *key);
MUST_CHECK struct error *setting_is_on(const struct setting *setting, bool *on);

struct configured_option {
	const char *word; // Such as "--sort=dso".
	const struct setting *setting;
};
DEFINE_VEC(configured_options, struct configured_option);

/** Append the options that @config gives to @command. */
MUST_CHECK struct error *config_options(struct config *config, const char *command,
					struct configured_options *options);
/** What -g is to mean, in the syntax of --call-graph; NULL if nothing is set. */
const char *config_call_graph(struct config *config);

void config_deinit(struct config *config);
DEFINE_SCOPED_VALUE(config);

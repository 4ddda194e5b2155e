#include "cmd/cli/config.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/output.h"
#include "cmd/cli/options.h"

enum { LARGEST_FILE = 1 << 20 };

static const struct shared_setting {
	const char *key, *command;
	const char *with_value;	    // An option that takes the value; or else
	const char *if_on, *if_off; // what a yes and a no stand for, if anything.
} shared_settings[] = {
	{ "annotate.disassembler_style", "annotate", "--disassembler-style" },
	{ "annotate.hide_src_code", "annotate", .if_on = "--no-source" },
	{ "annotate.show_nr_samples", "annotate", .if_on = "--show-nr-samples" },
	{ "annotate.show_total_period", "annotate", .if_on = "--show-total-period" },
	{ "diff.compute", "diff", "--compute" },
	{ "hist.percentage", "report", "--percentage" },
	{ "report.children", "report", .if_off = "--no-children" },
	{ "report.group", "report", .if_off = "--no-group" },
	{ "report.percent-limit", "report", "--percent-limit" },
	{ "report.skip-empty", "report", .if_off = "--no-skip-empty" },
	{ "report.sort_order", "report", "--sort" },
	{ "call-graph.print-type", "report", "--call-graph" },
	{ "call-graph.order", "report", "--call-graph" },
	{ "call-graph.sort-key", "report", "--call-graph" },
	{ "call-graph.threshold", "report", "--call-graph" },
	{ "stat.big-num", "stat", .if_off = "--no-big-num" },
	{ "top.children", "top", .if_off = "--no-children" },
	{ "tui.annotate", "annotate", .if_off = "--stdio" },
	{ "tui.report", "report", .if_off = "--stdio" },
	{ "tui.top", "top", .if_off = "--stdio" },
};

// In place: ends @line at a comment, and drops the quotes that protect one.
static char *without_comment(char *line)
{
	bool is_quoted = false;
	char *to = line;
	for (const char *from = line; *from && (is_quoted || !strchr("#;", *from)); from++) {
		if (*from == '"')
			is_quoted = !is_quoted;
		else
			*to++ = *(from[0] == '\\' && from[1] ? ++from : from);
	}
	*to = '\0';
	return trim(line);
}

static struct error *add_setting(struct config *config, const char *section, char *line,
				 const char *path, unsigned number)
{
	const char *name = trim(strsep(&line, "="));
	char *key = arena_printf(&config->arena, "%s.%s", section, name);
	const char *value = line ? arena_strdup(&config->arena, trim(line)) : "true";
	const char *origin = arena_printf(&config->arena, "%s:%u", path, number);
	TRY(check_memory(key && value && origin));
	for (char *letter = key; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return vec_push(&config->settings, (struct setting){ key, value, origin, number });
}

static struct error *parse(struct config *config, const char *path, struct text *contents,
			   struct notices *notices)
{
	const char *section = NULL;
	unsigned number = 0;
	for (char *rest = first_line(contents), *line; (line = next_line(&rest));) {
		number++;
		line = without_comment(line);
		if (line[0] == '[' && strchr(line, ']')) {
			line++;
			section = trim(strsep(&line, "]"));
			line = trim(line);
		}
		if (section && isalpha((unsigned char)line[0]))
			TRY(add_setting(config, section, line, path, number));
		else if (line[0])
			notice(notices,
			       "%s:%u: skipping a line that is neither [section] nor name = value within one",
			       path, number);
	}
	return NULL;
}

struct error *config_load_file(struct config *config, const char *path, struct notices *notices)
{
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
		return NULL;
	// Under sudo, HOME may still be another user's.
	if (status.st_uid && status.st_uid != geteuid()) {
		notice(notices, "%s belongs to another user, and is not read", path);
		return NULL;
	}
	if (status.st_size > LARGEST_FILE)
		return error_new(ERROR_LIMIT, "%s is larger than 1 MB, so it is no configuration",
				 path);
	if (!config->is_being_edited)
		output_spare(path);
	SCOPED(text) struct text contents = {};
	TRY(file_read_fd(fd, path, &contents));
	if (contents.length && memchr(contents.data, '\0', contents.length)) {
		notice(notices, "%s is not read: save it as UTF-8", path);
		return NULL;
	}
	return parse(config, path, &contents, notices);
}

struct error *config_load(struct config *config, struct notices *notices)
{
	const char *only = getenv("PERF_CONFIG"), *home = home_directory(&config->arena);
	if (only)
		return config_load_file(config, only, notices);
	if (!getenv("PERF_CONFIG_NOSYSTEM"))
		TRY(config_load_file(config, SYSTEM_CONFIG, notices));
	if (!home || getenv("PERF_CONFIG_NOGLOBAL"))
		return NULL;
	const char *path = arena_printf(&config->arena, "%s/.perfconfig", home);
	return path ? config_load_file(config, path, notices) : error_no_memory();
}

const struct setting *config_find(const struct config *config, const char *key)
{
	const struct setting *last = NULL;
	vec_for_each(setting, &config->settings)
		if (!strcmp(setting->key, key))
			last = setting;
	return last;
}

struct error *setting_is_on(const struct setting *setting, bool *on)
{
	int index = 0;
	struct error *err = choose(setting->value,
				   CHOICES("false", "true", "no", "yes", "off", "on", "0", "1"),
				   &index);
	*on = index % 2;
	return error_wrap(err, "%s: %s", setting->origin, setting->key);
}

struct error *config_options(struct config *config, const char *command,
			     struct configured_options *options)
{
	for (size_t i = 0; i < ARRAY_SIZE(shared_settings); i++) {
		const struct shared_setting *shared = &shared_settings[i];
		const struct setting *setting = config_find(config, shared->key);
		if (!setting || strcmp(shared->command, command) != 0)
			continue;
		bool on = false;
		if (!shared->with_value)
			TRY(setting_is_on(setting, &on));
		const char *word = on ? shared->if_on : shared->if_off;
		if (shared->with_value &&
		    !(word = arena_printf(&config->arena, "%s=%s", shared->with_value,
					  setting->value)))
			return error_no_memory();
		if (word)
			TRY(vec_push(options, (struct configured_option){ word, setting }));
	}

	const struct setting *ids = config_find(config, "record.build-id");
	if (!ids || strcmp(command, "record") != 0)
		return NULL;
	enum { CACHE, MMAP, NO_CACHE, SKIP };
	int choice = CACHE;
	TRY(error_wrap(choose(ids->value, CHOICES("cache", "mmap", "no-cache", "skip"), &choice),
		       "%s: %s", ids->origin, ids->key));
	struct configured_option option = { choice == SKIP ? "--no-buildid" : "--no-buildid-cache",
					    ids };
	return choice >= NO_CACHE ? vec_push(options, option) : NULL;
}

const char *config_call_graph(struct config *config)
{
	const struct setting *mode = config_find(config, "record.call-graph") ?:
					     config_find(config, "call-graph.record-mode");
	const struct setting *size = config_find(config, "call-graph.dump-size");
	if (mode && size && !strcasecmp(mode->value, "dwarf"))
		return arena_printf(&config->arena, "dwarf,%s", size->value);
	return mode ? mode->value : NULL;
}

void config_deinit(struct config *config)
{
	vec_deinit(&config->settings);
	arena_deinit(&config->arena);
}

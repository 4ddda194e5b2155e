// Shows and changes perf's configuration files. A change rewrites one line and keeps all others.
#include "cmd/cli/config.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/containers/intern.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/output.h"
#include "cmd/cli/command.h"
#include "cmd/cli/options.h"

struct config_args {
	bool list, user, system;
};

#define FIELD(member) offsetof(struct config_args, member)

static const struct option config_command_options[] = {
	{ "list", 'l', &option_flag, FIELD(list), NULL, "Show every setting (the default)" },
	{ "user", 0, &option_flag, FIELD(user), NULL, "Read and write only ~/.perfconfig" },
	{ "system", 0, &option_flag, FIELD(system), NULL, "Read and write only " SYSTEM_CONFIG },
	{},
};

struct assignment_typed {
	char *key;	   // In lower case.
	const char *value; // NULL to show it.
};

static size_t section_length(const char *key)
{
	return strrchr(key, '.') - key;
}

static bool share_section(const char *key, const char *other)
{
	return section_length(key) == section_length(other) &&
	       !strncmp(key, other, section_length(key));
}

static struct error *parse_word(struct arena *arena, const char *word, struct assignment_typed *ret)
{
	char *rest = arena_strdup(arena, word);
	TRY(check_memory(rest));
	char *key = trim(strsep(&rest, "=")), *dot = strrchr(key, '.');

	for (char *letter = key; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	*ret = (struct assignment_typed){ key, rest ? trim(rest) : NULL };
	if (!dot || dot == key || !isalpha((unsigned char)dot[1]) ||
	    key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789._-")])
		return error_hint(
			error_new(ERROR_USAGE, "'%s' is not the name of a setting", key),
			"give SECTION.NAME or SECTION.NAME=VALUE, such as report.children=false");
	if (ret->value && (!*ret->value || strpbrk(ret->value, "\r\n")))
		return error_new(ERROR_USAGE, "%s needs a value of one line", key);
	return NULL;
}

static void print_setting(struct text *out, const struct setting *setting)
{
	text_name(out, setting->key);
	text_char(out, '=');
	text_name(out, setting->value);
	text_char(out, '\n');
}

/** Each setting once, with its last value, where it first appears. */
static struct error *list_settings(struct text *out, const struct config *config)
{
	SCOPED(interner) struct interner keys = {};
	SCOPED(vec) VEC(const struct setting *) last = {};
	uint32_t id;

	vec_for_each(setting, &config->settings) {
		TRY(intern_bytes(&keys, setting->key, strlen(setting->key), &id));
		TRY(vec_resize(&last, keys.entries.count));
		last.items[id] = setting;
	}
	vec_for_each(setting, &last)
		print_setting(out, *setting);
	return NULL;
}

static void write_assignment(struct text *out, const struct assignment_typed *typed)
{
	bool needs_quotes = strpbrk(typed->value, "#;");

	text_printf(out, "\t%s = %s", strrchr(typed->key, '.') + 1, needs_quotes ? "\"" : "");
	for (const char *at = typed->value; *at; at++) {
		if (*at == '"' || *at == '\\')
			text_char(out, '\\');
		text_char(out, *at);
	}
	text_add(out, needs_quotes ? "\"\n" : "\n");
}

/** @config is what @before says. */
static void edit(struct text *before, const struct config *config,
		 const struct assignment_typed *typed, struct text *after)
{
	const struct setting *replaced = config_find(config, typed->key), *neighbour = NULL;
	unsigned number = 0;

	vec_for_each(setting, &config->settings)
		if (!replaced && share_section(setting->key, typed->key))
			neighbour = setting;
	for (char *rest = first_line(before), *line; (line = next_line(&rest));) {
		number++;
		bool is_replaced = replaced && replaced->line == number;
		if (!is_replaced)
			text_printf(after, "%s\n", line);
		else if (line[strspn(line, " \t")] == '[') // A section may start on the same line.
			text_printf(after, "%.*s]\n", (int)strcspn(line, "]"), line);
		if (is_replaced || (neighbour && neighbour->line == number))
			write_assignment(after, typed);
	}
	if (!replaced && !neighbour) {
		text_printf(after, "[%.*s]\n", (int)section_length(typed->key), typed->key);
		write_assignment(after, typed);
	}
}

static struct error *read_for_editing(const char *path, struct text *contents)
{
	struct stat status;

	if (stat(path, &status))
		return errno == ENOENT ? NULL : error_os(errno, "cannot read %s", path);
	if (!S_ISREG(status.st_mode) || (status.st_uid && status.st_uid != geteuid()))
		return error_new(ERROR_UNSUPPORTED, "%s is no plain file of yours or root's", path);
	TRY(file_read(AT_FDCWD, path, contents));
	if (contents->length && memchr(contents->data, '\0', contents->length))
		return error_hint(error_new(ERROR_BAD_DATA, "%s is not text", path),
				  "save it as UTF-8");
	return NULL;
}

static struct error *store_setting(const char *path, const struct assignment_typed *typed)
{
	SCOPED(config) struct config config = { .is_being_edited = true };
	SCOPED(text) struct text before = {}, after = {};
	SCOPED(output) struct output *output = NULL;

	TRY(config_load_file(&config, path, NULL));
	TRY(read_for_editing(path, &before));
	edit(&before, &config, typed, &after);
	TRY(text_flush(&after));
	TRY(output_open(path, (struct output_options){ .audience.reach = AUDIENCE_ANYONE },
			&output));
	int errnum = write_all(output->fd, after.data, after.length);
	return errnum ? error_os(errnum, "cannot write %s", path) : output_commit(output);
}

static struct error *choose_file(struct invocation *call, const struct config_args *args,
				 const char **path)
{
	const char *home = home_directory(&call->arena);

	*path = args->system ? SYSTEM_CONFIG : args->user ? NULL : getenv("PERF_CONFIG");
	if (*path)
		return NULL;
	if (!home)
		return error_hint(error_new(ERROR_NOT_FOUND, "there is no home directory"),
				  "name a file in $PERF_CONFIG");
	*path = arena_printf(&call->arena, "%s/.perfconfig", home);
	return check_memory(*path);
}

/** Anew each time, since a word before may have changed the files. */
static struct error *show_settings(struct invocation *call, const char *only_file, const char *key)
{
	SCOPED(config) struct config config = { .is_being_edited = true };

	TRY(only_file ? config_load_file(&config, only_file, NULL) : config_load(&config, NULL));
	if (!key)
		return list_settings(&call->terminal.out, &config);
	const struct setting *setting = config_find(&config, key);
	if (setting)
		print_setting(&call->terminal.out, setting);
	return NULL;
}

static struct error *run_config(struct invocation *call)
{
	SCOPED(vec) VEC(struct assignment_typed) words = {};
	struct config_args args = {};
	const char *path;

	TRY(options_parse(call, &args));
	if (args.user && args.system)
		return error_new(ERROR_USAGE, "give --user or --system, not both");
	if (args.list && call->argc)
		return error_new(ERROR_USAGE, "--list takes no names");
	TRY(vec_resize(&words, call->argc));
	for (int i = 0; i < call->argc; i++)
		TRY(parse_word(&call->arena, call->argv[i], &words.items[i]));
	TRY(choose_file(call, &args, &path));

	const char *only_file = args.user || args.system ? path : NULL;
	vec_for_each(word, &words)
		TRY(word->value ? store_setting(path, word) :
				  show_settings(call, only_file, word->key));
	return words.count ? NULL : show_settings(call, only_file, NULL);
}

const struct command cmd_config = {
	.name = "config",
	.summary = "Show and change the settings that sonde shares with perf",
	.usage = "[OPTIONS] [SECTION.NAME[=VALUE]...]",
	.description = "A change keeps the file's comments and its other lines.\n\n"
		       "    sonde config report.children=false",
	.options = config_command_options,
	.operands = OPERANDS_ANYWHERE,
	.run = run_config,
};

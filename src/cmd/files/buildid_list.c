#include "base/containers/intern.h"
#include "base/escape.h"
#include "base/file.h"
#include "binary/kernel/kallsyms.h"
#include "cmd/cli/input.h"

struct buildid_list_args {
	struct input_args input;
	bool only_hit, kernel;
};

#define FIELD(member) offsetof(struct buildid_list_args, member)
static const struct option buildid_list_options[] = {
	{ "with-hits", 'H', &option_flag, FIELD(only_hit), NULL,
	  "Only the binaries in which samples fell" },
	{ "kernel", 'k', &option_flag, FIELD(kernel), NULL, "Print the running kernel's build id" },
	OPTION_GROUP(input_options, FIELD(input)),
	REFUSED("kernel-maps", 'm',
		"use -k for the kernel, and -i with a module's file for that module"),
	{},
};

struct listing {
	struct consumer consumer;
	struct map hit; // The ids of binaries.
	struct interner lines;
	struct text *out;
};

static void listing_deinit(struct listing *listing)
{
	map_deinit(&listing->hit);
	interner_deinit(&listing->lines);
}
DEFINE_SCOPED_VALUE(listing);

static struct error *note_hit(struct consumer *consumer, const struct observation *seen)
{
	struct listing *listing = container_of(consumer, struct listing, consumer);
	struct binary *binary =
		space_locate(&seen->task.space, seen->sample->cpumode, seen->sample->ip).binary;
	return binary ? map_set(&listing->hit, binary->id, true) : NULL;
}

static struct error *print_once(struct listing *listing, const struct build_id *id,
				const char *path)
{
	SCOPED(text) struct text line = {};
	text_padded(&line, build_id_text(id).hex, -2 * BUILD_ID_MAX);
	text_char(&line, ' ');
	text_name(&line, path);
	text_char(&line, '\n');
	TRY(text_flush(&line));
	size_t printed = listing->lines.entries.count;
	uint32_t number;
	TRY(intern_bytes(&listing->lines, line.data, line.length, &number));
	if (number == printed)
		text_bytes(listing->out, line.data, line.length);
	return NULL;
}

/** The header's table may know the kernel's path, or an id that came late down a pipe. */
static struct error *print_hit(struct listing *listing, const struct header *header,
			       const struct binary *binary)
{
	if (binary_is_kernel(binary) || !binary->build_id.size)
		vec_for_each(listed, &header->binaries)
			if (binary->build_id.size ?
				    build_id_equal(&listed->build_id, &binary->build_id) :
				    !strcmp(listed->path, binary->path))
				return print_once(listing, &listed->build_id, listed->path);
	return print_once(listing, &binary->build_id, binary->path);
}

static struct error *list_recording(struct invocation *call, const struct buildid_list_args *args)
{
	SCOPED(replay) struct replay *replay = NULL;
	SCOPED(listing)
	struct listing listing = {
		.consumer = { .sample = note_hit, .ignores_chains = true },
		.out = &call->terminal.out,
	};
	TRY(input_open(call, &args->input, &replay));
	const struct header *header = replay->source.header;
	if (!args->only_hit && header_has_feature(header, FEATURE_BUILD_ID)) {
		vec_for_each(binary, &header->binaries)
			TRY(print_once(&listing, &binary->build_id, binary->path));
		return NULL;
	}
	TRY(replay_in_any_order(replay, &(struct consumer *){ &listing.consumer }, 1));
	struct binaries *binaries = replay->source.binaries;
	for (uint32_t id = 0; id < binaries_count(binaries); id++) {
		const struct binary *binary = binaries_at(binaries, id);
		if (map_find(&listing.hit, id))
			TRY(print_hit(&listing, header, binary));
	}
	return NULL;
}

static struct error *print_alone(struct text *out, struct build_id id, const char *owner)
{
	if (!id.size)
		return error_new(ERROR_NOT_FOUND, "%s has no build id", owner);
	text_printf(out, "%s\n", build_id_text(&id).hex);
	return NULL;
}

static struct error *list_elf_file(struct text *out, const char *path)
{
	SCOPED(binaries) struct binaries *binaries = NULL;
	struct binary *binary;
	struct binary_file file;
	TRY(binaries_create(NULL, &binaries));
	TRY(binaries_open_file(binaries, path, &binary));
	TRY(binary_file(binary, &file));
	return error_hint(print_alone(out, file.build_id, path), "link it with -Wl,--build-id");
}

static struct error *run_buildid_list(struct invocation *call)
{
	struct buildid_list_args args = {};
	TRY(options_parse(call, &args));
	if (args.kernel)
		return print_alone(&call->terminal.out, running_kernel_build_id(),
				   "the running kernel");
	if (args.input.path && file_is_elf(args.input.path))
		return list_elf_file(&call->terminal.out, args.input.path);
	return list_recording(call, &args);
}

const struct command cmd_buildid_list = {
	.name = "buildid-list",
	.summary = "List the build ids of a recording, an ELF file or the kernel",
	.usage = "[OPTIONS]",
	.options = buildid_list_options,
	.run = run_buildid_list,
};

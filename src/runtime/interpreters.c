#include "runtime/interpreters.h"

#include <fnmatch.h>

#include "base/workers.h"
#include "binary/binaries.h"
#include "binary/elf/image.h"
#include "binary/handles.h"
#include "runtime/runtimes.h"
#include "system/procfs.h"

/** With the earlier ones. */
static void interpreter_destroy(struct interpreter *interpreter)
{
	while (interpreter) {
		struct interpreter *earlier = interpreter->earlier;
		findings_deinit(&interpreter->findings);
		language_user_deinit(&interpreter->functions);
		free(interpreter->state);
		free(interpreter);
		interpreter = earlier;
	}
}

void interpreters_deinit(struct interpreters *interpreters)
{
	map_for_each(entry, &interpreters->by_pid)
		interpreter_destroy(entry->pointer);
	map_for_each(entry, &interpreters->by_binary)
		interpreter_destroy(entry->pointer);
	map_deinit(&interpreters->by_pid);
	map_deinit(&interpreters->by_binary);
}

struct wanted_symbols {
	struct wanted_symbol *items;
	size_t count;
};

static struct error *match_symbol(void *context, const struct elf_symbol *symbol)
{
	vec_for_each(wanted, (struct wanted_symbols *)context)
		if (!strcmp(wanted->name, symbol->name))
			*wanted = (struct wanted_symbol){ wanted->name, symbol->address,
							  symbol->size };
	return NULL;
}

struct error *find_symbols(struct binary *binary, struct wanted_symbol *wanted, size_t count)
{
	return binary_each_symbol(binary, match_symbol, &(struct wanted_symbols){ wanted, count });
}

bool read_initial_data(struct binary *binary, uint64_t address, void *to, size_t size)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	GElf_Shdr header;

	for_each_section(section, &header, binary_elf(binary)) {
		uint64_t at = address - header.sh_addr;
		if (header.sh_type != SHT_PROGBITS || !header.sh_addr || at >= header.sh_size)
			continue;
		const Elf_Data *data = elf_getdata(section, NULL);
		if (!data || at > data->d_size || size > data->d_size - at)
			return false;
		memcpy(to, (const char *)data->d_buf + at, size);
		return true;
	}
	return false;
}

static bool is_named_as(const struct runtime *runtime, const char *path)
{
	for (const char *const *pattern = runtime->files; pattern && *pattern; pattern++)
		if (!fnmatch(*pattern, basename(path), 0))
			return true;
	return false;
}

static const struct runtime *runtime_named(const char *path)
{
	const struct runtime *const *runtime = runtimes;
	while (*runtime && !is_named_as(*runtime, path))
		runtime++;
	return *runtime;
}

bool names_a_runtime(const char *path)
{
	return runtime_named(path);
}

bool needs_walker(const char *path)
{
	return runtime_named(path) && runtime_named(path)->name_frame;
}

/** A quick look, which every program gets. */
static bool may_export(struct binary *binary, const char *symbol)
{
	SCOPED(lock) pthread_mutex_t *held = binary_lock(binary);
	GElf_Shdr header;
	struct cursor names = section_contents(binary_elf(binary), ".dynstr", &header);

	return symbol && cursor_left(&names) &&
	       memmem(names.at, cursor_left(&names), symbol, strlen(symbol) + 1);
}

bool may_have_frames_on_stack(struct binary *binary)
{
	for (const struct runtime *const *runtime = runtimes; *runtime; runtime++)
		if ((*runtime)->read_frame && (is_named_as(*runtime, binary->path) ||
					       may_export(binary, (*runtime)->exported)))
			return true;
	return false;
}

/** Only what was worth a closer look is remembered, as any number of programs can come and go. */
static struct interpreter *examine(struct interpreters *interpreters, struct binary *binary)
{
	bool is_program = !strstr(binary->name, ".so");

	for (const struct runtime *const *each = runtimes; *each; each++) {
		const struct runtime *runtime = *each;
		struct interpreter found = { runtime,
					     { runtime->language },
					     .binary_id = binary->id };

		if (!is_named_as(runtime, binary->path) &&
		    !(is_program && may_export(binary, runtime->exported)))
			continue;
		if (binary_machine(binary) != arch_host()->elf_machine)
			return NULL;
		struct error *err = runtime->recognise(&found, binary);
		notice_error(interpreters->notices, NOTICE_WARNING,
			     error_wrap(err, "%s has native stacks only", binary->path));
		struct interpreter *model = !err && found.settings.root ? malloc(sizeof(*model)) :
									  NULL;
		struct map_entry *entry = map_ensure(&interpreters->by_binary, binary->id);
		if (entry && model)
			return entry->pointer = memcpy(model, &found, sizeof(found));
		free(model);
	}
	return NULL;
}

/** The mapping must be that of the code, which may start before its segment does. */
static const struct interpreter *model_for(struct interpreters *interpreters, struct binary *binary,
					   const struct side_mmap *mmap, uint64_t *bias)
{
	const struct map_entry *known = map_find(&interpreters->by_binary, binary->id);
	const struct interpreter *model = known ? known->pointer : examine(interpreters, binary);
	if (!model)
		return NULL;
	uint64_t loop = binary_offset(binary, model->loop[0].start) - mmap->offset;
	*bias = mmap->start + loop - model->loop[0].start;
	return loop < mmap->length ? model : NULL;
}

const struct interpreter *interpreters_recognise(struct interpreters *interpreters,
						 const struct side_mmap *mmap, uint64_t *bias)
{
	struct binary *binary;
	SCOPED(error)
	struct error *err = binaries_for_mapping(interpreters->binaries, mmap,
						 PERF_RECORD_MISC_USER, &binary);

	if (err || binary->kind != BINARY_FILE)
		return NULL;
	binary_hold(binary); // Its process may be gone and forgotten before this is done.
	const struct interpreter *model = model_for(interpreters, binary, mmap, bias);
	binary_release(binary);
	return model;
}

struct interpreter *interpreters_start(struct interpreters *interpreters,
				       const struct interpreter *model, uint64_t bias, pid_t pid,
				       uint64_t time)
{
	const struct interpreter *running = interpreters_at(interpreters, pid, UINT64_MAX - 1);
	struct interpreter *new;
	struct map_entry *entry;

	if ((running && running->settings.root == model->settings.root + bias &&
	     running->since >= time) ||
	    !(entry = map_ensure(&interpreters->by_pid, pid)) || !(new = malloc(sizeof(*new))))
		return NULL;
	*new = (struct interpreter){ model->runtime,
				     model->settings,
				     .binary_id = model->binary_id,
				     .pid = pid,
				     .since = time,
				     .until = UINT64_MAX,
				     .functions = { interpreters->table },
				     .notices = interpreters->notices,
				     .earlier = entry->pointer };
	if (new->earlier)
		new->earlier->until = min(new->earlier->until, time);
	new->unknown_frame = language_address(
		language_table_unknown(interpreters->table, new->runtime->language), 0);
	if (new->runtime->lock_frame)
		new->lock_frame = interpreter_plain_frame(new, new->runtime->lock_frame);
	new->settings.root += bias;
	new->settings.identity = hash_pair(++interpreters->count, 0);
	for (size_t i = 0; i < ARRAY_SIZE(new->loop); i++)
		new->loop[i] = (struct pc_range){ model->loop[i].start + bias,
						  model->loop[i].end + bias };
	procfs_pid_namespace(pid, &new->settings.namespace_device, &new->settings.namespace_inode);
	return entry->pointer = new;
}

bool interpreters_end(struct interpreters *interpreters, pid_t pid, uint64_t time)
{
	struct interpreter *latest = map_pointer(&interpreters->by_pid, pid);

	if (!latest || latest->since >= time || latest->until <= time)
		return false;
	latest->until = time;
	return true;
}

void interpreters_forget(struct interpreters *interpreters, pid_t pid, uint64_t time)
{
	struct map_entry *entry = map_find(&interpreters->by_pid, pid);

	if (!entry)
		return;
	struct interpreter **link = (struct interpreter **)&entry->pointer;
	while (*link && (*link)->until > time)
		link = &(*link)->earlier;
	interpreter_destroy(TAKE(*link));
	if (!entry->pointer)
		map_remove(&interpreters->by_pid, pid);
}

struct interpreter *interpreters_at(const struct interpreters *interpreters, pid_t pid,
				    uint64_t time)
{
	struct interpreter *each = map_pointer(&interpreters->by_pid, pid);

	while (each && each->since > time)
		each = each->earlier;
	return each && time < each->until ? each : NULL;
}

uint32_t interpreter_add_function(struct interpreter *interpreter, const char *name,
				  const char *file, uint32_t first_line)
{
	interpreter->has_news = true;
	return language_user_add(&interpreter->functions,
				 &(struct language_function){ interpreter->runtime->language, name,
							      file, first_line });
}

uint64_t interpreter_name_frame(struct interpreter *interpreter, struct peek *peek,
				const struct peek_entry *frame)
{
	struct runtime_findings *findings = &interpreter->findings;
	uint64_t place = hash_pair(frame->key, frame->position);
	const struct map_entry *known = map_find(&findings->kinds[FOUND_FRAMES], place);

	if (!frame->address)
		return interpreter->unknown_frame;
	if (likely(known))
		return known->value;
	findings_trim(findings);
	uint64_t address = interpreter->runtime->name_frame(interpreter, peek, frame);
	if (address != interpreter->unknown_frame)
		findings_keep(findings, FOUND_FRAMES, place, address);
	return address;
}

/** As in Python, a lone surrogate from U+DC80 on stands for a byte of a file's name. */
static void add_character(struct text *out, uint32_t c)
{
	int more = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;

	if (!more || c - 0xdc80 < 0x80) {
		text_char(out, (char)c);
		return;
	}
	text_char(out, (char)(0xff80 >> more | c >> 6 * more));
	while (more--)
		text_char(out, (char)(0x80 | (c >> 6 * more & 0x3f)));
}

void add_characters(struct text *out, const uint8_t *bytes, size_t size, size_t width)
{
	for (size_t at = 0; at + width <= size; at += width) {
		uint32_t character = 0, low = 0;
		memcpy(&character, bytes + at, width);
		if (width == 2 && character >> 10 == 0xd800 >> 10 && at + 4 <= size) {
			memcpy(&low, bytes + (at += width), width);
			character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
		}
		add_character(out, character);
	}
}

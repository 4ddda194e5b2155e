#include "record/embed.h"

#include <zstd.h>

#include "base/clock.h"
#include "base/containers/intern.h"
#include "binary/find/keeper.h"
#include "binary/handles.h"
#include "record/preload.h"

// In a hurry, one flush loads only so much debug information, in about a fifth of a second. A
// binary with more than half of that is left to a thread.
#define LOADING_LIMIT (UINT64_C(16) << 20)
#define LEAST_LOAD (128 << 10) // What symbols alone count for.
#define PRELOAD_WAIT_NS (20 * NS_PER_MS)

enum {
	// Entries are cut into records before they are packed, so they must fit even if they grow.
	RECORD_ENTRIES_SIZE = 60 << 10,
	STRING_LIMIT = 32 << 10,
	CODE_PIECE_SIZE = 16 << 10,
	FUNCTION_SIZE_LIMIT = 4 << 20,
	PACKING_LEVEL = 6,
};

const char *const embed_level_names[] = { "none", "names", "code", NULL };

/** What has been done for an offset. */
enum mark {
	MARK_QUEUED = 1 << 0,
	MARK_CALL_QUEUED = 1 << 1, // For the offset before it.
	MARK_SYMBOL = 1 << 2,	   // Stored for the range that starts here, as are the next two.
	MARK_INLINES = 1 << 3,
	MARK_LAYOUT = 1 << 4,
	MARK_BINARY = 1 << 5, // At offset 0.
};

struct tracked {
	struct binary *binary;
	struct map marks; // By offset.
	struct u64_vec queue;
	struct binary *names;	// Where they are looked up; NULL before the first time.
	struct preload preload; // Its offsets have left the queue, and are not yet stored.
	bool is_waiting;	// Then it holds the binary.
};

struct embedder {
	struct binaries *binaries;
	enum embed_level level;
	VEC(struct tracked *) tracked; // The binaries that were sampled.
	struct map by_id;
	VEC(struct tracked *) waiting; // Those with offsets to store.
	struct map listed; // A set of hashes, of the first .listed_count in the table of build ids.
	size_t listed_count;
	struct interner strings, frames;
	ZSTD_CCtx *packer;
	struct cache_keeper keeper;

	// The record that is being made.
	struct writer *writer;
	struct text entries, fields;
	struct binary *binary;
	bool had_dwarf, is_introduced;
	uint64_t offset;
};

struct error *embedder_create(struct binaries *binaries, enum embed_level level,
			      struct embedder **ret)
{
	SCOPED(embedder) struct embedder *embedder = calloc(1, sizeof(*embedder));
	if (!embedder || !(embedder->packer = ZSTD_createCCtx()))
		return error_no_memory();
	embedder->binaries = binaries;
	embedder->level = level;
	ZSTD_CCtx_setParameter(embedder->packer, ZSTD_c_compressionLevel, PACKING_LEVEL);
	ZSTD_CCtx_setParameter(embedder->packer, ZSTD_c_checksumFlag, true);
	*ret = TAKE(embedder);
	return NULL;
}

static void tracked_destroy(struct tracked *tracked)
{
	preload_wait(&tracked->preload, UINT64_MAX);
	if (tracked->is_waiting)
		binary_release(tracked->binary);
	vec_deinit(&tracked->preload.offsets);
	map_deinit(&tracked->marks);
	vec_deinit(&tracked->queue);
	free(tracked);
}

void embedder_forget(struct embedder *embedder)
{
	size_t kept = 0;

	vec_for_each(tracked, &embedder->tracked) {
		if (!(*tracked)->binary->is_forgotten) {
			embedder->tracked.items[kept++] = *tracked;
			continue;
		}
		map_remove(&embedder->by_id, (*tracked)->binary->id);
		tracked_destroy(*tracked);
	}
	embedder->tracked.count = kept;
}

void embedder_restart(struct embedder *embedder)
{
	vec_for_each(tracked, &embedder->tracked)
		tracked_destroy(*tracked);
	map_deinit(&embedder->by_id);
	map_deinit(&embedder->listed);
	embedder->listed_count = 0;
	vec_deinit(&embedder->tracked);
	vec_deinit(&embedder->waiting);
	interner_deinit(&embedder->strings);
	interner_deinit(&embedder->frames);
}

void embedder_destroy(struct embedder *embedder)
{
	if (!embedder)
		return;
	embedder_restart(embedder);
	text_deinit(&embedder->entries);
	text_deinit(&embedder->fields);
	ZSTD_freeCCtx(embedder->packer);
	cache_keeper_deinit(&embedder->keeper);
	free(embedder);
}

static struct error *track(struct embedder *embedder, struct binary *binary, struct tracked **ret)
{
	if (likely(*ret = map_pointer(&embedder->by_id, binary->id)))
		return NULL;
	TRY(vec_reserve(&embedder->tracked, embedder->tracked.count + 1));
	*ret = map_ensure_object(&embedder->by_id, binary->id, sizeof(**ret));
	TRY(check_memory(*ret));
	(*ret)->binary = binary;
	return vec_push(&embedder->tracked, *ret);
}

struct error *embedder_note(struct embedder *embedder, struct binary *binary, uint64_t offset,
			    enum embed_use use)
{
	if (binary->kind > BINARY_MODULE) // The others have records of their own, or no names.
		return NULL;
	struct tracked *tracked;
	TRY(track(embedder, binary, &tracked));
	if (embedder->level == EMBED_NONE)
		return NULL;
	unsigned wanted = MARK_QUEUED | (use == EMBED_RETURN && offset ? MARK_CALL_QUEUED : 0);
	struct map_entry *marks = map_find(&tracked->marks, offset);
	if (likely(marks && (marks->value & wanted) == wanted))
		return NULL;
	if (!(marks = map_ensure(&tracked->marks, offset)))
		return error_no_memory();
	marks->value |= wanted;
	if (!tracked->is_waiting) {
		TRY(vec_push(&embedder->waiting, tracked));
		binary_hold(binary);
		tracked->is_waiting = true;
	}
	if (wanted & MARK_CALL_QUEUED)
		TRY(vec_push(&tracked->queue, offset - 1));
	return vec_push(&tracked->queue, offset);
}

static struct error *end_record(struct embedder *embedder)
{
	struct text *entries = &embedder->entries;
	TRY(error_first(text_flush(entries), text_flush(&embedder->fields)));
	if (!entries->length)
		return NULL;
	SCOPED(free) void *packed = malloc(PRIVATE_MAX_SIZE);
	size_t size = packed ? ZSTD_compress2(embedder->packer, packed, PRIVATE_MAX_SIZE,
					      entries->data, entries->length) :
			       0;
	if (!size || ZSTD_isError(size))
		return error_no_memory();
	entries->length = 0;
	embedder->is_introduced = false;
	return writer_add_private(embedder->writer,
				  &(struct private_data){ PRIVATE_NAMES, EMBEDDED_VERSION, packed,
							  size });
}

static void end_entry(struct embedder *embedder, enum embedded_tag tag)
{
	text_char(&embedder->entries, (char)tag);
	text_uleb128(&embedder->entries, embedder->fields.length);
	text_bytes(&embedder->entries, embedder->fields.data, embedder->fields.length);
	embedder->fields.length = 0;
}

static void introduce_binary(struct embedder *embedder)
{
	const struct binary_key *key = binary_key(embedder->binary);
	struct text *fields = &embedder->fields;
	text_uleb128(fields, key->kind);
	text_uleb128(fields, embedder->had_dwarf ? EMBEDDED_HAD_DWARF : 0);
	text_bytes(fields, key->path, strlen(key->path) + 1);
	text_uleb128(fields, key->build_id.size);
	text_bytes(fields, key->build_id.bytes, key->build_id.size);
	text_uleb128(fields, key->inode);
	text_uleb128(fields, key->generation);
	text_uleb128(fields, key->base);
	end_entry(embedder, EMBEDDED_BINARY);
	embedder->is_introduced = true;
	embedder->offset = 0;
}

/** Make room for an entry with @size bytes beside its numbers. */
static struct error *begin_entry(struct embedder *embedder, size_t size)
{
	size_t introduction = embedder->is_introduced ? 0 : strlen(embedder->binary->path);
	if (embedder->entries.length + introduction + size > RECORD_ENTRIES_SIZE)
		TRY(end_record(embedder));
	if (!embedder->is_introduced)
		introduce_binary(embedder);
	return NULL;
}

static void add_offset(struct embedder *embedder, uint64_t offset)
{
	uint64_t step = offset - embedder->offset;
	text_uleb128(&embedder->fields, step << 1 ^ -(step >> 63));
	embedder->offset = offset;
}

static struct error *store_string(struct embedder *embedder, const char *string, uint32_t *number)
{
	*number = 0;
	if (!string)
		return NULL;
	size_t length = strnlen(string, STRING_LIMIT), known = embedder->strings.entries.count;
	TRY(intern_bytes(&embedder->strings, string, length, number));
	if ((*number)++ < known)
		return NULL;
	TRY(begin_entry(embedder, length));
	text_uleb128(&embedder->fields, *number);
	text_bytes(&embedder->fields, string, length);
	end_entry(embedder, EMBEDDED_STRING);
	return NULL;
}

/** *@number is that of the caller, or 0, and becomes that of @frame. */
static struct error *store_frame(struct embedder *embedder, const struct source_frame *frame,
				 uint32_t *number)
{
	struct {
		uint32_t caller, function, file, line, distinct;
	} stored = { .caller = *number, .line = frame->line };
	TRY(store_string(embedder, frame->function, &stored.function));
	TRY(store_string(embedder, frame->file, &stored.file));
	TRY(store_string(embedder, frame->distinct, &stored.distinct));
	size_t known = embedder->frames.entries.count;
	TRY(intern_bytes(&embedder->frames, &stored, sizeof(stored), number));
	if ((*number)++ < known)
		return NULL;
	TRY(begin_entry(embedder, 0));
	text_uleb128(&embedder->fields, *number);
	text_uleb128(&embedder->fields, stored.caller ? *number - stored.caller : 0);
	text_uleb128(&embedder->fields, stored.function);
	text_uleb128(&embedder->fields, stored.file);
	text_uleb128(&embedder->fields, stored.line);
	if (stored.distinct)
		text_uleb128(&embedder->fields, stored.distinct);
	end_entry(embedder, EMBEDDED_FRAME);
	return NULL;
}

static struct error *store_site(struct embedder *embedder, enum embedded_tag tag,
				const struct source_site *site)
{
	if (!site->count)
		return NULL;
	uint32_t frame = 0;
	for (size_t i = site->count; i--;)
		TRY(store_frame(embedder, &site->frames[i], &frame));
	TRY(begin_entry(embedder, 0));
	add_offset(embedder, site->start);
	text_uleb128(&embedder->fields, site->end - site->start);
	text_uleb128(&embedder->fields, frame);
	end_entry(embedder, tag);
	return NULL;
}

static struct error *store_sharing(struct embedder *embedder, const struct symbol *symbol)
{
	size_t size = 0;
	for_each_folded(name, symbol)
		size += strlen(name) + 1;
	TRY(begin_entry(embedder, size));
	text_uleb128(&embedder->fields, symbol->start);
	text_uleb128(&embedder->fields, symbol->is_overloaded ? EMBEDDED_OVERLOADED : 0);
	text_bytes(&embedder->fields, symbol->folded, size);
	end_entry(embedder, EMBEDDED_SHARING);
	return NULL;
}

static struct error *store_symbol(struct embedder *embedder, const struct symbol *symbol)
{
	size_t length = strnlen(symbol->raw_name, STRING_LIMIT);
	TRY(begin_entry(embedder, length));
	if (symbol->is_nameless) // Older readers skip the entry, and would miss a step.
		text_uleb128(&embedder->fields, symbol->start);
	else
		add_offset(embedder, symbol->start);
	text_uleb128(&embedder->fields, symbol->size);
	text_bytes(&embedder->fields, symbol->raw_name, length);
	end_entry(embedder, symbol->is_nameless ? EMBEDDED_NAMELESS : EMBEDDED_SYMBOL);
	return symbol->is_overloaded || symbol->folded ? store_sharing(embedder, symbol) : NULL;
}

static struct error *store_callee(struct embedder *embedder, uint64_t offset)
{
	uint32_t callee;
	TRY(store_string(embedder, binary_callee(embedder->binary, offset), &callee));
	if (!callee)
		return NULL;
	TRY(begin_entry(embedder, 0));
	text_uleb128(&embedder->fields, offset);
	text_uleb128(&embedder->fields, callee);
	end_entry(embedder, EMBEDDED_CALLEE);
	return NULL;
}

/** Set @mark at @offset, and tell whether it is new. */
static bool first_mark(struct tracked *tracked, uint64_t offset, enum mark mark)
{
	struct map_entry *marks = map_ensure(&tracked->marks, offset);
	if (marks && (marks->value & mark))
		return false;
	if (marks)
		marks->value |= mark;
	return true;
}

static struct error *store_layout(struct embedder *embedder, struct tracked *tracked,
				  uint64_t offset)
{
	struct segment segment;
	if (!binary_segment(tracked->names, offset, &segment) ||
	    !first_mark(tracked, segment.offset, MARK_LAYOUT))
		return NULL;
	TRY(begin_entry(embedder, 0));
	text_uleb128(&embedder->fields, binary_machine(tracked->names));
	text_uleb128(&embedder->fields, segment.offset);
	text_uleb128(&embedder->fields, segment.size);
	text_uleb128(&embedder->fields, segment.address);
	end_entry(embedder, EMBEDDED_LAYOUT);
	return NULL;
}

static struct error *store_code(struct embedder *embedder, const struct symbol *symbol)
{
	SCOPED(text) struct text code = {};
	SCOPED(error)
	struct error *unreadable = binary_code(embedder->binary, symbol->start, symbol->size,
					       &code);
	for (size_t done = 0; !unreadable && done < code.length; done += CODE_PIECE_SIZE) {
		size_t size = min(code.length - done, (size_t)CODE_PIECE_SIZE);
		TRY(begin_entry(embedder, size));
		add_offset(embedder, symbol->start + done);
		text_bytes(&embedder->fields, code.data + done, size);
		end_entry(embedder, EMBEDDED_CODE);
	}
	return NULL;
}

static struct error *store_function(struct embedder *embedder, struct tracked *tracked,
				    const struct symbol *symbol)
{
	if (symbol->size > FUNCTION_SIZE_LIMIT)
		return NULL;
	TRY(store_layout(embedder, tracked, symbol->start));
	TRY(store_code(embedder, symbol));
	struct source_site site;
	for (uint64_t offset = symbol->start;
	     offset - symbol->start < symbol->size &&
	     binary_describe(tracked->names, offset, DETAIL_FRAMES, &site);
	     offset = site.end)
		TRY(store_site(embedder, EMBEDDED_LINES, &site));
	return NULL;
}

static struct error *store_place(struct embedder *embedder, struct tracked *tracked,
				 uint64_t offset)
{
	struct source_site site;
	embedder->had_dwarf = binary_describe(tracked->names, offset, DETAIL_INLINES, &site);
	if (site.count && first_mark(tracked, site.start, MARK_INLINES))
		TRY(store_site(embedder, EMBEDDED_INLINES, &site));
	const struct map_entry *marks = map_find(&tracked->marks, offset);
	if (marks && marks->value & MARK_CALL_QUEUED)
		TRY(store_callee(embedder, offset));
	const struct symbol *symbol = binary_symbol(tracked->names, offset);
	if (!symbol || !first_mark(tracked, symbol->start, MARK_SYMBOL))
		return NULL;
	TRY(store_symbol(embedder, symbol));
	return embedder->level == EMBED_CODE ? store_function(embedder, tracked, symbol) : NULL;
}

static int compare_offsets(const void *a, const void *b)
{
	return compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct error *store_offsets(struct embedder *embedder, struct tracked *tracked,
				   struct u64_vec *offsets)
{
	if (!offsets->count)
		return NULL;
	embedder->binary = tracked->names;
	embedder->is_introduced = false;
	vec_sort(offsets, compare_offsets);
	vec_for_each(offset, offsets)
		TRY(store_place(embedder, tracked, *offset));
	offsets->count = 0;

	// A stripped file is mentioned all the same, so that a reader does not ask for it.
	struct binary_file file;
	SCOPED(error) struct error *absence = binary_file(tracked->names, &file);
	return !absence && first_mark(tracked, 0, MARK_BINARY) ? begin_entry(embedder, 0) : NULL;
}

static struct error *store_queue(struct embedder *embedder, struct tracked *tracked, bool hurries)
{
	struct preload *preload = &tracked->preload;

	if (tracked->names == tracked->binary)
		return store_offsets(embedder, tracked, &tracked->queue);
	while (preload_wait(preload, hurries ? PRELOAD_WAIT_NS : UINT64_MAX)) {
		TRY(store_offsets(embedder, tracked, &preload->offsets));
		if (!tracked->queue.count)
			break;
		preload->binary = tracked->names;
		preload->detail = embedder->level == EMBED_CODE ? DETAIL_FRAMES : DETAIL_INLINES;
		swap(preload->offsets, tracked->queue);
		preload_start(preload);
	}
	return NULL;
}

/** Returns how much will have to be loaded on this thread. */
static uint64_t choose_names(struct tracked *tracked, bool hurries)
{
	uint64_t size = hurries ? binary_debug_info_size(tracked->binary) : 0;
	struct binary *twin = size > LOADING_LIMIT / 2 ? binary_twin(tracked->binary) : NULL;

	// The file may have gone since the binary itself found it.
	tracked->names = twin && binary_elf(twin) ? twin : tracked->binary;
	return hurries ? LEAST_LOAD + (tracked->names == twin ? 0 : size) : 0;
}

struct error *embedder_flush(struct embedder *embedder, struct writer *writer, bool hurries)
{
	uint64_t loaded = 0;
	size_t kept = 0;

	embedder->writer = writer;
	vec_for_each(tracked, &embedder->waiting) {
		if (!(*tracked)->names && loaded < LOADING_LIMIT)
			loaded += choose_names(*tracked, hurries);
		if ((*tracked)->names)
			TRY(store_queue(embedder, *tracked, hurries));
	}
	vec_for_each(each, &embedder->waiting) {
		struct tracked *tracked = *each;

		tracked->is_waiting = tracked->queue.count || tracked->preload.offsets.count;
		if (tracked->is_waiting)
			embedder->waiting.items[kept++] = tracked;
		else
			binary_release(tracked->binary);
	}
	embedder->waiting.count = kept;
	return end_record(embedder);
}

bool embedder_is_loading(const struct embedder *embedder)
{
	vec_for_each(tracked, &embedder->waiting)
		if ((*tracked)->preload.is_running)
			return true;
	return false;
}

struct error *list_binary(struct header *header, const struct binary *binary, struct build_id id)
{
	uint8_t cpumode = binary_is_kernel(binary) ? PERF_RECORD_MISC_KERNEL :
						     PERF_RECORD_MISC_USER;
	struct recorded_binary entry = { binary->path, id, -1, cpumode };
	return id.size ? header_add_binary(header, entry) : NULL;
}

static uint64_t hash_listing(const char *path, const struct build_id *id)
{
	return hash_bytes(path, strlen(path), hash_bytes(id->bytes, id->size, 0));
}

struct error *embedder_list(struct embedder *embedder, struct header *header,
			    const struct binary *binary)
{
	for (; embedder->listed_count < header->binaries.count; embedder->listed_count++) {
		const struct recorded_binary *listed =
			&header->binaries.items[embedder->listed_count];

		TRY(map_set(&embedder->listed, hash_listing(listed->path, &listed->build_id), 1));
	}
	if (map_find(&embedder->listed, hash_listing(binary->path, &binary->build_id)))
		return NULL;
	return list_binary(header, binary, binary->build_id);
}

struct error *embedder_list_sampled(struct embedder *embedder, struct header *header,
				    enum which_binaries which)
{
	vec_for_each(tracked, &embedder->tracked)
		if (which == ALL_BINARIES || (*tracked)->binary->is_forgotten)
			TRY(embedder_list(embedder, header, (*tracked)->binary));
	return NULL;
}

struct error *embedder_fill_cache(struct embedder *embedder, enum which_binaries which)
{
	SCOPED(vec) struct binary_vec sampled = {};

	vec_for_each(tracked, &embedder->tracked) {
		struct binary *binary = (*tracked)->binary;

		// Without names, the kernel's symbols were not loaded, and should not be for this.
		if ((which == ALL_BINARIES || binary->is_forgotten) &&
		    (binary->kind != BINARY_KERNEL || embedder->level != EMBED_NONE))
			TRY(vec_push(&sampled, binary));
	}
	cache_keep_sampled(&embedder->keeper, embedder->binaries, &sampled);
	return NULL;
}

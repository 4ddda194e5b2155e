#include "binary/embedded.h"

#include <zstd.h>

#include "binary/body.h"

struct loader {
	struct binaries *binaries;
	struct body *body; // That of the last EMBEDDED_BINARY.
	uint64_t offset;   // The last one read; the next is relative to it.
};

static const char *string_by_number(const struct loader *loader, uint64_t number)
{
	return map_pointer(&loader->binaries->embedded_strings, number);
}

static uint64_t next_offset(struct loader *loader, struct cursor *entry)
{
	uint64_t zigzag = cursor_uleb128(entry);
	return loader->offset += (zigzag >> 1) ^ -(zigzag & 1);
}

static struct error *load_binary(struct loader *loader, struct cursor *entry)
{
	uint64_t kind = cursor_uleb128(entry);
	uint64_t flags = cursor_uleb128(entry);
	struct binary_key key = { .kind = kind, .path = cursor_string(entry) };
	struct cursor id = cursor_slice(entry, cursor_uleb128(entry));
	key.build_id = build_id_from(id.start, cursor_left(&id));
	key.inode = cursor_uleb128(entry);
	key.generation = cursor_uleb128(entry);
	key.base = cursor_uleb128(entry);
	loader->body = NULL;
	loader->offset = 0;
	if (entry->failed || kind > BINARY_MODULE)
		return NULL;
	TRY(body_for_key(loader->binaries, &key, &loader->body));
	SCOPED(lock) pthread_mutex_t *held = lock(&loader->body->lock);
	loader->body->embedded.is_present = true;
	loader->body->embedded.had_dwarf = flags & EMBEDDED_HAD_DWARF;
	return NULL;
}

static struct error *define(struct binaries *binaries, struct map *numbers, uint64_t number,
			    const void *bytes, size_t size)
{
	SCOPED(lock) pthread_mutex_t *held = lock(&binaries->lock);
	void *copy = arena_copy(&binaries->arena, bytes, size);
	return copy ? map_set_pointer(numbers, number, copy) : error_no_memory();
}

static struct error *load_string(struct loader *loader, struct cursor *entry)
{
	uint64_t number = cursor_uleb128(entry);
	if (!number)
		return NULL;
	return define(loader->binaries, &loader->binaries->embedded_strings, number, entry->at,
		      cursor_left(entry));
}

static struct error *load_frame(struct loader *loader, struct cursor *entry)
{
	struct map *frames = &loader->binaries->embedded_frames;
	uint64_t number = cursor_uleb128(entry);
	uint64_t caller_distance = cursor_uleb128(entry);
	struct embedded_frame frame = {};
	if (caller_distance)
		frame.caller = map_pointer(frames, number - caller_distance);
	frame.source.function = string_by_number(loader, cursor_uleb128(entry));
	frame.source.file = string_by_number(loader, cursor_uleb128(entry));
	frame.source.line = cursor_uleb128(entry);
	if (cursor_left(entry))
		frame.source.distinct = string_by_number(loader, cursor_uleb128(entry));
	if (entry->failed || (caller_distance && !frame.caller))
		return NULL;
	return define(loader->binaries, frames, number, &frame, sizeof(frame));
}

static struct error *load_function(struct loader *loader, struct cursor *entry, bool is_nameless)
{
	struct body *body = loader->body;
	struct symbol symbol = { .is_nameless = is_nameless };
	symbol.start = is_nameless ? cursor_uleb128(entry) : next_offset(loader, entry);
	symbol.size = cursor_uleb128(entry);
	if (entry->failed)
		return NULL;
	symbol.raw_name = arena_copy(&body->arena, entry->at, cursor_left(entry));
	TRY(check_memory(symbol.raw_name));
	// A debug file may yet give a nameless one a symbol, with the same start.
	const struct symbol *kept = is_nameless ?
					    arena_copy(&body->arena, &symbol, sizeof(symbol)) :
					    body_keep_symbol(body, symbol);
	TRY(check_memory(kept));
	body->embedded.has_nameless |= is_nameless;
	return spans_add(&body->embedded.symbols, symbol.start, symbol.size, kept);
}

static struct error *load_symbol(struct loader *loader, struct cursor *entry)
{
	return load_function(loader, entry, false);
}

static struct error *load_nameless(struct loader *loader, struct cursor *entry)
{
	return load_function(loader, entry, true);
}

static struct error *load_sharing(struct loader *loader, struct cursor *entry)
{
	struct symbol *symbol = map_pointer(&loader->body->symbols, cursor_uleb128(entry));
	uint64_t flags = cursor_uleb128(entry);
	if (entry->failed || !symbol || symbol->shown)
		return NULL;
	symbol->is_overloaded = flags & EMBEDDED_OVERLOADED;
	if (!cursor_left(entry) || !*entry->at || entry->end[-1])
		return NULL;
	symbol->folded = arena_copy(&loader->body->arena, entry->at, cursor_left(entry));
	return check_memory(symbol->folded);
}

static struct error *load_callee(struct loader *loader, struct cursor *entry)
{
	uint64_t offset = cursor_uleb128(entry);
	const char *callee = string_by_number(loader, cursor_uleb128(entry));
	return map_set_pointer(&loader->body->embedded.callees, offset, (char *)callee);
}

static struct error *load_site(struct loader *loader, struct cursor *entry, struct spans *sites)
{
	uint64_t start = next_offset(loader, entry);
	uint64_t size = cursor_uleb128(entry);
	const void *frame = map_pointer(&loader->binaries->embedded_frames, cursor_uleb128(entry));
	return frame && !entry->failed ? spans_add(sites, start, size, frame) : NULL;
}

static struct error *load_inlines(struct loader *loader, struct cursor *entry)
{
	return load_site(loader, entry, &loader->body->embedded.inlines);
}

static struct error *load_lines(struct loader *loader, struct cursor *entry)
{
	return load_site(loader, entry, &loader->body->embedded.lines);
}

static struct error *load_code(struct loader *loader, struct cursor *entry)
{
	uint64_t start = next_offset(loader, entry);
	const void *bytes = arena_copy(&loader->body->arena, entry->at, cursor_left(entry));
	TRY(check_memory(bytes));
	return spans_add(&loader->body->embedded.code, start, cursor_left(entry), bytes);
}

static struct error *load_layout(struct loader *loader, struct cursor *entry)
{
	struct embedded *embedded = &loader->body->embedded;
	embedded->machine = cursor_uleb128(entry);
	struct segment segment = { .offset = cursor_uleb128(entry), .is_code = true };
	segment.size = segment.file_size = cursor_uleb128(entry);
	segment.address = cursor_uleb128(entry);
	return entry->failed ? NULL : vec_push(&embedded->segments, segment);
}

static const struct embedded_kind {
	struct error *(*load)(struct loader *loader, struct cursor *entry);
	bool is_of_binary;
} entry_kinds[] = {
	[EMBEDDED_BINARY] = { load_binary },
	[EMBEDDED_STRING] = { load_string },
	[EMBEDDED_FRAME] = { load_frame },
	[EMBEDDED_SYMBOL] = { load_symbol, true },
	[EMBEDDED_INLINES] = { load_inlines, true },
	[EMBEDDED_LINES] = { load_lines, true },
	[EMBEDDED_CODE] = { load_code, true },
	[EMBEDDED_LAYOUT] = { load_layout, true },
	[EMBEDDED_NAMELESS] = { load_nameless, true },
	[EMBEDDED_SHARING] = { load_sharing, true },
	[EMBEDDED_CALLEE] = { load_callee, true },
};

static struct error *load_entry(struct loader *loader, uint8_t tag, struct cursor *entry)
{
	if (!tag || tag >= ARRAY_SIZE(entry_kinds))
		return NULL;
	if (!entry_kinds[tag].is_of_binary)
		return entry_kinds[tag].load(loader, entry);
	if (!loader->body)
		return NULL;
	SCOPED(lock) pthread_mutex_t *held = lock(&loader->body->lock);
	return entry_kinds[tag].load(loader, entry);
}

static struct error *damaged(void)
{
	return error_new(ERROR_BAD_DATA, "some of the names stored in the recording are damaged");
}

static struct error *load_entries(struct binaries *binaries, struct cursor entries)
{
	struct loader loader = { binaries };
	while (cursor_left(&entries)) {
		uint8_t tag = cursor_u8(&entries);
		struct cursor entry = cursor_slice(&entries, cursor_uleb128(&entries));
		if (!entries.failed)
			TRY(load_entry(&loader, tag, &entry));
		if (entries.failed || entry.failed)
			return damaged();
	}
	return NULL;
}

struct error *embedded_names_load(struct binaries *binaries, const struct private_data *data)
{
	if (data->version != EMBEDDED_VERSION)
		return error_hint(
			error_new(ERROR_UNSUPPORTED,
				  "the recording stores its names in version %u of the format",
				  data->version),
			"read it with a newer sonde");
	size_t packed_size = ZSTD_findFrameCompressedSize(data->bytes, data->size);
	uint64_t size = ZSTD_getFrameContentSize(data->bytes, data->size);
	if (ZSTD_isError(packed_size) || size > EMBEDDED_ENTRIES_LIMIT)
		return damaged();
	SCOPED(free) void *entries = malloc(size + 1);
	TRY(check_memory(entries));
	if (ZSTD_decompress(entries, size, data->bytes, packed_size) != size)
		return damaged();
	return load_entries(binaries, cursor_over(entries, size, false));
}

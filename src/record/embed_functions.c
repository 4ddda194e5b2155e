#include "record/embed_functions.h"

#include "binary/binary.h"

#define FULL_RECORD (PRIVATE_MAX_SIZE - (16 << 10)) // Leaves room for the longest entry.

void function_embedder_deinit(struct function_embedder *embedder)
{
	map_for_each(entry, &embedder->noted)
		binary_release(entry->pointer);
	map_deinit(&embedder->noted);
	vec_deinit(&embedder->unwritten);
}

struct error *function_embedder_note(struct function_embedder *embedder, uint64_t address)
{
	uint32_t function = language_function_of(address);

	if (map_find(&embedder->noted, function))
		return NULL;
	struct binary *binary = language_table_mapping(embedder->table, address)->binary;
	TRY(map_set_pointer(&embedder->noted, function, binary));
	binary_hold(binary);
	return vec_push(&embedder->unwritten, function);
}

struct error *function_embedder_flush(struct function_embedder *embedder, struct writer *writer)
{
	struct u32_vec *left = &embedder->unwritten;

	while (left->count) {
		SCOPED(text) struct text data = {};

		text_repeat(&data, 0, sizeof(uint64_t)); // No time: it is for every sample.
		while (left->count && data.length < FULL_RECORD)
			language_table_encode(embedder->table, left->items[--left->count], &data);
		TRY(text_flush(&data));
		TRY(writer_add_private(writer,
				       &(struct private_data){ PRIVATE_FUNCTIONS, FUNCTIONS_VERSION,
							       data.data, data.length }));
	}
	return NULL;
}

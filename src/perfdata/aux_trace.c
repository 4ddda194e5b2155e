#include "perfdata/aux_trace.h"

enum { AUX_PIECE_VERSION = 1 };

bool aux_chunk_decode(const struct record *record, bool swapped, struct aux_chunk *chunk)
{
	struct cursor body = record_body(record);

	body.swapped = swapped;
	*chunk = (struct aux_chunk){ .size = cursor_u64(&body) };
	chunk->offset = cursor_u64(&body);
	chunk->reference = cursor_u64(&body);
	chunk->area = cursor_u32(&body);
	chunk->tid = (int32_t)cursor_u32(&body);
	chunk->cpu = (int32_t)cursor_u32(&body);
	return !body.failed;
}

struct record *aux_piece_encode(const struct aux_piece *piece, union record_buffer *buffer,
				uint8_t **bytes)
{
	struct private_data data = { PRIVATE_AUX, AUX_PIECE_VERSION, piece, sizeof(*piece) };
	struct record_builder builder = { buffer, private_encode(&data, buffer)->size };

	*bytes = buffer->bytes + builder.size;
	builder.size += piece->size;
	record_pad(&builder);
	return record_end(&builder);
}

const struct aux_piece *aux_piece_decode(const struct record *record)
{
	struct private_data data;

	if (!private_decode(record, &data) || data.kind != PRIVATE_AUX ||
	    data.version != AUX_PIECE_VERSION || data.size < sizeof(struct aux_piece))
		return NULL;
	const struct aux_piece *piece = data.bytes;
	return piece->size <= data.size - sizeof(*piece) ? piece : NULL;
}

bool time_conversion_decode(const struct record *record, struct time_conversion *conversion)
{
	size_t size = record->size - sizeof(*record);

	if (record->type != RECORD_TIME_CONV || size < offsetof(struct time_conversion, cycles))
		return false;
	*conversion = (struct time_conversion){};
	memcpy(conversion, record->body, min(size, sizeof(*conversion)));
	conversion->is_known = conversion->multiplier && conversion->shift < 64;
	return true;
}

// As linux/perf_event.h describes it.
uint64_t time_convert(const struct time_conversion *conversion, uint64_t cycles)
{
	if (conversion->is_short)
		cycles = conversion->cycles + ((cycles - conversion->cycles) & conversion->mask);
	return conversion->zero +
	       (uint64_t)((unsigned __int128)cycles * conversion->multiplier >> conversion->shift);
}

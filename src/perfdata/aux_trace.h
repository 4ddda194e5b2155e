// Hardware traces: the bytes of an AUX area, and the records that go with them in a recording.
#pragma once

#include "perfdata/record.h"

/** What one visit took from an AUX area. This is the body of an AUXTRACE record. */
struct aux_chunk {
	uint64_t size;
	uint64_t offset;    // In all that the area has been given.
	uint64_t reference; // The time stamp counter when it was taken, where there is one.
	uint32_t area;
	int32_t tid, cpu; // Either may be -1.
	uint32_t reserved;
};

/** False if @record is too short. */
bool aux_chunk_decode(const struct record *record, bool swapped, struct aux_chunk *chunk);

/**
 * A chunk travels from its ring among the records, in pieces that each fit in one. They have no
 * time, so they keep their order and come before the records that were taken with them.
 */
struct aux_piece {
	struct aux_chunk chunk;
	uint64_t at, size; // Within the chunk.
	uint8_t bytes[];
};

#define AUX_PIECE_MAX (PRIVATE_MAX_SIZE - sizeof(struct aux_piece))

/** The record has room for piece->size bytes, which the caller puts at *@bytes. */
struct record *aux_piece_encode(const struct aux_piece *piece, union record_buffer *buffer,
				uint8_t **bytes);
/** Borrowed from @record; NULL if that is no piece. */
const struct aux_piece *aux_piece_decode(const struct record *record);

/** From a trace's clock to that of the records. This is the body of a TIME_CONV record. */
struct time_conversion {
	uint64_t shift, multiplier, zero;
	uint64_t cycles, mask; // Of a counter that has fewer than 64 bits.
	uint8_t is_known, is_short, reserved[6];
};

bool time_conversion_decode(const struct record *record, struct time_conversion *conversion);
uint64_t time_convert(const struct time_conversion *conversion, uint64_t cycles);

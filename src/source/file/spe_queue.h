// The chunks of one AUX area with an SPE trace, read a record at a time in bounded memory.
#pragma once

#include "perfdata/reader.h"
#include "perfdata/spe.h"

struct queued_chunk {
	uint64_t offset, size; // In the area.
	struct aux_bytes bytes;
};

/** A zeroed one is empty. */
struct spe_queue {
	int32_t cpu, tid;
	struct spe_record record; // Valid after spe_queue_advance() has set .has_record.
	bool has_record;
	uint64_t record_end; // Its offset in the area.

	VEC(struct queued_chunk) chunks;
	size_t current;
	uint64_t taken; // Of the current chunk.
	VEC(uint8_t) window;
	size_t decoded; // Of the window.
	uint64_t last_timestamp;
};

void spe_queue_deinit(struct spe_queue *queue);
/** Takes over bytes->held. */
MUST_CHECK struct error *spe_queue_add(struct spe_queue *queue, const struct aux_chunk *chunk,
				       struct aux_bytes *bytes);
MUST_CHECK struct error *spe_queue_advance(struct spe_queue *queue);

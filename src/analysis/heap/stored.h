// What a recording holds of the heap: a sample for each allocation that was taken, and private
// records for the rest. docs/file-format.md has the layouts.
#pragma once

#include "perfdata/sample.h"

#define HEAP_EVENT "heap"

/** The event of @header whose samples are allocations, or NULL. */
const struct recorded_event *heap_event_of(const struct header *header);

/** Whether every block was taken. */
static inline bool heap_event_is_exact(const struct recorded_event *event)
{
	return !event->attr.freq && event->attr.sample_period == 1;
}

/** A sample's raw data. Its address is the block's, and its period the bytes that it stands for. */
struct stored_block {
	uint16_t version, is_mapping;
	uint64_t size;
} __attribute__((packed));

struct stored_block stored_block_encode(uint64_t size, bool is_mapping);
bool stored_block_decode(const struct sample *sample, struct stored_block *block);

struct stored_release {
	uint64_t time, address;
	uint64_t size; // Of a range that was unmapped; 0 for a block that was freed.
	int32_t pid, unused;
};

struct record *stored_release_encode(const struct stored_release *release,
				     union record_buffer *buffer);
bool stored_release_decode(const struct record *record, struct stored_release *release);

/** The numbers are stored: only append. */
enum blind_spot {
	BLIND_TO_SAMPLES,    // So many were lost.
	BLIND_TO_FREES,	     // So many, or if that is 0 some, were lost from .time to .until.
	BLIND_TO_PROGRAM,    // It did not load the library.
	BLIND_TO_OWN_MALLOC, // Only its mappings are seen.
	BLIND_TO_GO,
	BLIND_TO_OLDER_BLOCKS,
	BLIND_TO_RESULTS, // Of so many probed calls.
	BLIND_SPOTS,
};

/** Something that the recording could not see. */
struct stored_caveat {
	uint64_t time, until, count;
	uint32_t spot;
	int32_t pid;
	char program[16]; // Decoded, it has a NUL.
};

struct record *stored_caveat_encode(const struct stored_caveat *caveat,
				    union record_buffer *buffer);
bool stored_caveat_decode(const struct record *record, struct stored_caveat *caveat);

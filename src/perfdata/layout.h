// The fixed structures of a perf.data file, which docs/file-format.md describes.
#pragma once

#include "perfdata/record.h"

#define FILE_MAGIC UINT64_C(0x32454c4946524550) // "PERFILE2"
#define FIRST_FILE_MAGIC "PERFFILE"		// The same in either byte order.
#define PIPE_HEADER_SIZE 16
#define FEATURE_BITS 256

struct file_section {
	uint64_t offset, size;
};

struct feature_set {
	uint64_t words[FEATURE_BITS / 64];
};

struct file_header {
	uint64_t magic, size;
	uint64_t attr_entry_size; // Of an attr and the section of its ids.
	struct file_section attrs, data, event_types;
	struct feature_set features; // A section for each follows the data.
};

static inline bool feature_set_has(const struct feature_set *set, unsigned feature)
{
	return set->words[feature / 64] >> feature % 64 & 1;
}

enum event_update {
	EVENT_UPDATE_UNIT,
	EVENT_UPDATE_SCALE,
	EVENT_UPDATE_NAME,
};

// A PRIVATE_COMMIT record holds the table of feature sections, and then its feature_set.
#define COMMIT_VERSION 1

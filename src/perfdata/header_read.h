// Fills a header from the sections of a file, or from the records that take their place in a pipe.
// For the reader's use.
#pragma once

#include "base/notice.h"
#include "perfdata/header.h"
#include "perfdata/layout.h"

/** An open file that can seek. */
struct sectioned_file {
	int fd;
	uint64_t size;

	struct file_header stored; // Set by header_read_sections(), in our byte order.
	bool lost_features;
};

/** Check the first PIPE_HEADER_SIZE bytes, of which @size are there, and set header->swapped. */
MUST_CHECK struct error *header_read_magic(struct header *header, const void *bytes, size_t size,
					   bool *is_pipe_format);
MUST_CHECK struct error *header_read_sections(struct header *header, struct sectioned_file *file);

/** Whether records of this type, unless private, only add to the header. */
bool is_header_record(uint32_t type);
/**
 * Take what such a record, or a BUILD_ID, says. Its body is still in the file's byte order.
 * A feature is only stored: header_decode_features() follows once the events are known.
 */
MUST_CHECK struct error *header_read_record(struct header *header, const struct record *record);

/** A malformed feature costs only a notice. */
MUST_CHECK struct error *header_decode_features(struct header *header, const char *file_name,
						struct notices *notices);

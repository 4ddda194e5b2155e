// Brings what a machine of the other byte order wrote into ours. For the reader's use.
#pragma once

#include "perfdata/header.h"

void swap_attr(struct perf_event_attr *attr);

/**
 * Swap the body of a record that the reader hands out; its first 8 bytes are in our order already.
 * Raw data and copied stacks stay as they are, since only their users know their layout.
 */
void swap_record_body(const struct header *header, struct record *record);

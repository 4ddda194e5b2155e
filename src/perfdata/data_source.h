// The parts of a PERF_SAMPLE_DATA_SRC word, a transaction's flags and a page's size, in perf's
// words.
#pragma once

#include "base/text.h"

void data_source_operation(struct text *out, uint64_t source); // "LOAD"
void data_source_level(struct text *out, uint64_t source);     // "L1 hit"
void data_source_snoop(struct text *out, uint64_t source);     // "HitM"
void data_source_tlb(struct text *out, uint64_t source);       // "L1 or L2 hit"
void data_source_locked(struct text *out, uint64_t source);    // "No"
void data_source_blocked(struct text *out, uint64_t source);   // " N/A"
void data_source_print(struct text *out, uint64_t source);     // All six: "|OP LOAD|LVL..."
void transaction_flags(struct text *out, uint64_t flags);      // "TX SYNC "

/** "4K", "2M"; "N/A" for 0. */
void print_page_size(struct text *out, uint64_t size);

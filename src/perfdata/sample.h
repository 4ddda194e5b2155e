// SAMPLE records, decoded in place and encoded.
#pragma once

#include "perfdata/header.h"

/** Arrays that follow raw data can be at any address. */
typedef uint64_t unaligned_u64 __attribute__((aligned(1), may_alias));

// Of branch_sample_type since Linux 6.8: a word of counters for each branch follows the branches.
#define SAMPLE_BRANCH_COUNTERS (UINT64_C(1) << 19)

struct branch {
	uint64_t from, to;
	uint64_t mispredicted : 1, predicted : 1, in_transaction : 1, aborted : 1;
	uint64_t cycles : 16, type : 4, speculation : 2, new_type : 4, privilege : 3, : 31;
} __attribute__((packed, may_alias));

struct sample_regs {
	uint64_t abi;		     // PERF_SAMPLE_REGS_ABI_*
	uint64_t mask;		     // 0 if there are none.
	const unaligned_u64 *values; // One for each bit of the mask, lowest first.
};

struct sample_counter {
	uint64_t value, id, lost;
};

/** The counters read at a sample, or in a READ record: one, or a group's. */
struct sample_read {
	const uint64_t *words; // Laid out as attr.read_format says.
	uint32_t count;
	uint64_t time_enabled, time_running;
};

/** Pointers borrow from the record. A field that the event lacks is zero, unless noted. */
struct sample {
	const struct recorded_event *event;
	uint64_t ip, time, addr, id, stream_id;
	uint64_t period;  // If absent, the attr's.
	int32_t pid, tid; // If absent, -1.
	int32_t cpu;	  // If absent, -1.
	uint16_t misc;
	uint8_t cpumode;

	uint32_t callchain_length;
	uint32_t raw_size, raw_chain_length;
	const uint64_t *callchain; // Leaf first, with PERF_CONTEXT_* markers.
	const void *raw;
	const unaligned_u64 *raw_chain; // In place of .callchain: see event_has_raw_waits().

	struct sample_read read;
	uint32_t branch_count;
	uint64_t branch_hw_index;
	const struct branch *branches; // Newest first.
	const unaligned_u64 *branch_counters;
	struct sample_regs user_regs, intr_regs;
	const void *user_stack;	      // From the stack pointer up.
	uint64_t user_stack_size;     // The part that the kernel filled.
	uint64_t user_stack_capacity; // The room that the record has for it.
	const struct walk_report
		*walk; // Live only: in their place, the frames that the kernel found.

	uint64_t weight;
	uint16_t instruction_latency, pipeline_cycles; // The other parts of a WEIGHT_STRUCT.
	uint64_t data_src, transaction, phys_addr, cgroup, data_page_size, code_page_size;
	const void *aux;
	uint64_t aux_size;
};

/** False if the record is malformed, or of no known event. Any thread may call it. */
bool sample_decode(const struct header *header, const struct record *record, struct sample *sample);
/** The same, where the event is known. */
bool sample_decode_as(const struct recorded_event *event, const struct record *record,
		      struct sample *sample);

/**
 * Lay out the fields that @attr asks for; sample->event is not looked at. Copied stacks take only
 * user_stack_size bytes. Returns NULL if they do not fit in a record.
 */
struct record *sample_encode(const struct perf_event_attr *attr, const struct sample *sample,
			     union record_buffer *buffer);

/** The register with the kernel's number @index. False if it was not sampled. */
static inline bool sample_regs_get(const struct sample_regs *regs, unsigned index, uint64_t *value)
{
	if (index >= 64 || !(regs->mask >> index & 1))
		return false;
	*value = regs->values[__builtin_popcountll(regs->mask & ((UINT64_C(1) << index) - 1))];
	return true;
}

/** Step over counters laid out as @read_format says. */
void sample_read_decode(struct cursor *cursor, uint64_t read_format, struct sample_read *read);
/** @index is below read->count. */
struct sample_counter sample_read_counter(const struct sample_read *read, uint64_t read_format,
					  unsigned index);

/*
 * A sample with PERF_SAMPLE_READ stands for one sample of each counter in it, weighted by that
 * counter's increase. This needs each ring's samples in order. A zeroed history is empty.
 *
 *	for (unsigned i = 0; i < sample.read.count; i++) {
 *		TRY(sample_of_counter(&history, header, &sample, i, &member));
 *		if (member.period)
 *			deliver(&member);
 *	}
 */
struct counter_history {
	struct map last_values;
};

MUST_CHECK struct error *sample_of_counter(struct counter_history *history,
					   const struct header *header, const struct sample *sample,
					   unsigned index, struct sample *member);
void counter_history_deinit(struct counter_history *history);
DEFINE_SCOPED_VALUE(counter_history);

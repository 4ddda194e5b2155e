// Puts records from several rings in time order, with bounded memory.
//
// A round is one visit to every ring. Whatever a later round brings is newer than all that was
// seen two rounds before it, so the end of a round releases the records up to the newest time of
// the round before. Records of equal time keep their order. A zeroed order is empty.
//
//	for each ring, for each record
//		TRY(order_push(&order, record, header_time_of(header, record), ring));
//	TRY(order_end_round(&order));
//	while (order_next(&order, &next))
//		...
#pragma once

#include "perfdata/reader.h"

struct ordered_record {
	const struct record *record; // Borrowed until the next call on the order.
	uint64_t time;
	uint64_t tag; // As pushed. order_read() gives the offset in the file.
};

struct order_entry {
	uint64_t time;
	struct order_item *item;
};

struct order {
	size_t bytes;	       // How much is held.
	uint64_t out_of_order; // Records that came after a newer one had been handed out.

	VEC(struct order_entry) entries, scratch;
	size_t next, released; // entries[next..released) may be handed out.
	uint64_t newest, newest_of_last_round, handed_out;
	struct order_block *filling, *spare;
	struct order_item *lent;
	size_t bytes_at_last_overflow;
	bool input_ended;
};

void order_deinit(struct order *order);
DEFINE_SCOPED_VALUE(order);

/** Copies @record. */
MUST_CHECK struct error *order_push(struct order *order, const struct record *record, uint64_t time,
				    uint64_t tag);
/** Room for a record of @size bytes, for the caller to fill. NULL when memory runs out. */
struct record *order_reserve(struct order *order, size_t size, uint64_t time, uint64_t tag);
MUST_CHECK struct error *order_end_round(struct order *order);
/** Release the records up to @time, or all for UINT64_MAX. */
MUST_CHECK struct error *order_release(struct order *order, uint64_t time);
/** The oldest released record. False if there is none. */
bool order_next(struct order *order, struct ordered_record *next);

/**
 * The next record of @reader in time order; next->record is NULL at the end. Records without a
 * time, FINISHED_ROUND among them, come as soon as they are read.
 */
MUST_CHECK struct error *order_read(struct order *order, struct reader *reader,
				    struct ordered_record *next);

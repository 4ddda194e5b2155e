// Finds the rule for an address, and remembers it. One thread at a time may use a book.
#pragma once

#include "base/containers/intern.h"
#include "base/containers/map.h"
#include "base/workers.h"
#include "process/space.h"
#include "unwind/runtime.h"

struct recent_rule {
	uint64_t key; // Of the address and the generation, which is a hash already.
	const struct rule *rule;
};

#define RECENT_RULES 8192

struct rule_shelf {
	pthread_mutex_t lock;
	struct map chapters; // By the id of a binary, so processes share what is known.
};

/** Starts zeroed but for .arch. */
struct rule_book {
	const struct arch *arch;
	const struct runtime *const *runtimes;
	struct rule_shelf own;
	struct rule_shelf *shared; // With other threads, in place of that; or NULL.
	struct map borrowed;	   // What has come from there, to be had again without its locks.
	struct disassembler *disassembler; // Made when code without CFI is first met.
	bool lacks_disassembler;
	uint64_t located, compiled; // The misses of .recent, and of the chapters too.
	uint64_t distinct;
	struct recent_rule recent[RECENT_RULES];
};

void rule_book_deinit(struct rule_book *book);
void rule_book_forget(struct rule_book *book, const struct binary *binary);

const struct rule *rule_book_look_up(struct rule_book *book, const struct space *space, uint64_t pc,
				     bool is_return_address);

/** The same by the @offset in a file, which for a return address is that of the byte before. */
const struct rule *rule_book_of_file(struct rule_book *book, struct binary *binary, uint64_t offset,
				     bool is_return_address);

/**
 * Only what is quick to find, in .eh_frame or a runtime's table, without the flags about a return
 * address, and without remembering it. Returns for how many bytes the rule holds, or 0.
 */
uint64_t rule_book_survey(const struct rule_book *book, struct binary *binary, uint64_t offset,
			  bool is_return_address, struct arena *arena, struct rule *rule);

/** How far above the stack pointer the frame pointer is at @pc, by the code. It is slow. */
bool rule_book_place_frame_pointer(struct rule_book *book, const struct space *space, uint64_t pc,
				   bool is_return_address, int64_t *distance);

/** The runtimes' find_hidden_caller(), in addresses. */
uint64_t rule_book_hidden_caller(struct rule_book *book, const struct space *space, uint64_t callee,
				 uint64_t pc, uint64_t outer);

/** NULL if there is no code at @pc. */
static inline const struct rule *rule_book_find(struct rule_book *book, const struct space *space,
						uint64_t pc, bool is_return_address)
{
	uint64_t key = pc ^ (uint64_t)is_return_address << 63 ^ space->generation;
	struct recent_rule *recent = &book->recent[hash_u64(key) % RECENT_RULES];

	if (unlikely(recent->key != key))
		*recent = (struct recent_rule){ key, rule_book_look_up(book, space, pc,
								       is_return_address) };
	return recent->rule;
}

// From an address to a place, which outlives its process, and from a place to the frames that a
// reader sees. Every view and the library name frames here, so a frame has one name everywhere.
#pragma once

#include "base/containers/vec.h"
#include "binary/binary.h"
#include "process/chain.h"
#include "process/space.h"

enum code_level {
	LEVEL_USER,
	LEVEL_KERNEL,
	LEVEL_HYPERVISOR,
	LEVEL_GUEST_USER,
	LEVEL_GUEST_KERNEL,
	LEVEL_UNKNOWN,
};

static inline enum code_level code_level_of(unsigned cpumode)
{
	static const uint8_t levels[] = {
		[PERF_RECORD_MISC_CPUMODE_UNKNOWN] = LEVEL_UNKNOWN,
		[PERF_RECORD_MISC_KERNEL] = LEVEL_KERNEL,
		[PERF_RECORD_MISC_USER] = LEVEL_USER,
		[PERF_RECORD_MISC_HYPERVISOR] = LEVEL_HYPERVISOR,
		[PERF_RECORD_MISC_GUEST_KERNEL] = LEVEL_GUEST_KERNEL,
		[PERF_RECORD_MISC_GUEST_USER] = LEVEL_GUEST_USER,
	};
	return cpumode < ARRAY_SIZE(levels) ? levels[cpumode] : LEVEL_UNKNOWN;
}

/** The letter in "[k] schedule". */
static inline char code_level_letter(enum code_level level)
{
	return ".kHugH"[level];
}

struct place {
	struct binary *binary; // NULL for a label, and if nothing was mapped there.
	uint64_t offset;       // In the binary; without one, the address.
	uint64_t address;
	uint8_t level; // enum code_level
	bool is_return_address;
};
DEFINE_VEC(place_vec, struct place);

#define ANY_CPUMODE UINT8_MAX // For data and branches, of which the side is unknown.

/** The name of the label that @address is reserved for, or NULL. */
const char *label_name(uint64_t address);

static inline bool is_label(uint64_t address)
{
	return unlikely(address >> 16 == LABEL_ADDRESS(0) >> 16) && label_name(address);
}

/** @cpumode is a PERF_RECORD_MISC_* or ANY_CPUMODE. *@mapping is set unless @mapping is NULL. */
struct place place_at(const struct space *space, unsigned cpumode, uint64_t address,
		      bool is_return_address, const struct mapping **mapping);

/** Replace the contents of @places, leaf first. @cpumode is the sample's. */
MUST_CHECK struct error *chain_places(struct place_vec *places, const struct space *space,
				      struct chain chain, unsigned cpumode, bool user_only);

/** One function that is running at a place. Its strings live as long as the binary. */
struct place_frame {
	const char *function; // NULL if unknown; never for an inlined one.
	const char *file;     // NULL if unknown or not asked for.
	uint32_t line;
	uint32_t start_line; // Of an inlined function's definition; 0 if unknown.
	bool is_inlined;
	const struct symbol *symbol; // That holds the place; NULL for a label, or if unknown.
	uint64_t distance;	     // From the symbol's start to the place.
};

enum place_detail {
	WITH_INLINES = 1 << 0,
	WITH_LINES = 1 << 1, // The first frame has the instruction's line, a later one its call's.
};

#define PLACE_FRAMES_MAX (SOURCE_FRAMES_MAX + 1)

/**
 * The functions inlined at @place, innermost first, and last the one that holds them. Returns how
 * many, at least 1. Only WITH_INLINES needs room for more than one, namely PLACE_FRAMES_MAX.
 * It searches the binary: ask once for each distinct place.
 */
size_t place_frames(const struct place *place, unsigned details, struct place_frame *frames);

/** Which of the functions folded at @place was called from @caller; NULL if that does not tell. */
const char *place_called_from(const struct place *place, const struct place *caller);

/** The last of those frames, with no details. */
static inline struct place_frame place_holder(const struct place *place)
{
	struct place_frame holder;
	place_frames(place, 0, &holder);
	return holder;
}

/** The same for an address that is no return address. */
static inline struct place_frame holder_at(const struct space *space, unsigned cpumode,
					   uint64_t address)
{
	struct place place = place_at(space, cpumode, address, false, NULL);
	return place_holder(&place);
}

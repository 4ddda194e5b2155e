#include "perfdata/spe.h"

#include <endian.h>
#include <linux/perf_event.h>

// A header, with the bits that give a size or an index cleared.
enum spe_header {
	SPE_END = 0x01,
	SPE_EXTENDED = 0x20, // Holds the upper bits of the index of the header that follows.
	SPE_EVENTS = 0x42,
	SPE_SOURCE = 0x43,
	SPE_OPERATION = 0x48,
	SPE_CONTEXT = 0x64,
	SPE_TIMESTAMP = 0x71,
	SPE_COUNTER = 0x98,
	SPE_ADDRESS = 0xb0,
};

enum { SPE_FIRST_WITH_PAYLOAD = 0x40, SPE_SIZE_BITS = 0x30 };
enum { ADDRESS_PC, ADDRESS_TARGET, ADDRESS_VIRTUAL, ADDRESS_PHYSICAL };
enum { COUNTER_TOTAL_LATENCY = 0, CLASS_LOAD_OR_STORE = 1 };

/** The top byte holds a tag or flags. That of the address itself repeats bit 55. */
static uint64_t untagged(uint64_t payload)
{
	return (uint64_t)((int64_t)(payload << 8) >> 8);
}

static void take_address(struct spe_record *record, unsigned index, uint64_t payload)
{
	if (index == ADDRESS_PC) {
		record->has_pc = true;
		record->pc = untagged(payload);
		record->is_kernel = payload >> 61 & 3; // The exception level.
	} else if (index == ADDRESS_VIRTUAL) {
		record->address = untagged(payload);
	} else if (index == ADDRESS_PHYSICAL) {
		record->physical_address = payload << 8 >> 8;
	}
}

static void take_packet(struct spe_record *record, uint8_t header, unsigned index, uint64_t payload)
{
	if ((header & ~7) == SPE_ADDRESS) {
		take_address(record, index, payload);
	} else if ((header & ~7) == SPE_COUNTER && index == COUNTER_TOTAL_LATENCY) {
		record->latency = payload;
	} else if ((header & ~SPE_SIZE_BITS) == SPE_EVENTS) {
		record->events = payload;
	} else if ((header & ~SPE_SIZE_BITS) == SPE_SOURCE) {
		record->has_source = true;
		record->source = payload;
	} else if (header == (SPE_OPERATION | CLASS_LOAD_OR_STORE)) {
		record->is_store = payload & 1;
		record->is_load = !record->is_store;
	} else if ((header & ~3) == SPE_CONTEXT) {
		record->has_context = true;
		record->context = payload;
	} else if (header == SPE_TIMESTAMP) {
		record->timestamp = payload;
	}
}

bool spe_decode(struct cursor *in, struct spe_record *record)
{
	while (cursor_left(in)) {
		struct cursor packet = *in;
		uint8_t header = cursor_u8(&packet);
		unsigned index = 0;
		uint64_t payload = 0;

		if ((header & ~3) == SPE_EXTENDED) {
			index = (header & 3) << 3;
			header = cursor_u8(&packet);
		}
		// Even a packet of a later architecture tells its size, and can be stepped over.
		if (header >= SPE_FIRST_WITH_PAYLOAD)
			cursor_copy(&packet, &payload,
				    (size_t)1 << ((header & SPE_SIZE_BITS) >> 4));
		if (packet.failed)
			return false;
		*in = packet;
		take_packet(record, header, index | (header & 7), le64toh(payload));
		if (header == SPE_END || header == SPE_TIMESTAMP)
			return true;
	}
	return false;
}

bool spe_has_neoverse_sources(uint64_t midr)
{
	enum { ARM = 0x41, N1 = 0xd0c, V1 = 0xd40, N2 = 0xd49, V2 = 0xd4f };
	unsigned part = midr >> 4 & 0xfff;

	return (midr >> 24 & 0xff) == ARM && (part == N1 || part == V1 || part == N2 || part == V2);
}

#define HIT_IN(level, number) \
	(PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, level) | PERF_MEM_S(LVLNUM, number))
#define FROM_PEER PERF_MEM_S(SNOOPX, PEER)
#define UNSHARED PERF_MEM_S(SNOOP, NONE)
#define REMOTE PERF_MEM_S(REMOTE, REMOTE)

static uint64_t neoverse_level(const struct spe_record *record)
{
	static const uint64_t levels[] = {
		[0x0] = HIT_IN(L1, L1) | UNSHARED,
		[0x8] = HIT_IN(L2, L2) | UNSHARED,
		[0x9] = HIT_IN(L2, L2) | FROM_PEER,		 // Another core.
		[0xa] = HIT_IN(L3, L3) | FROM_PEER,		 // The cluster.
		[0xb] = HIT_IN(L3, L3) | PERF_MEM_S(SNOOP, HIT), // The system's cache.
		[0xc] = HIT_IN(L3, L3) | FROM_PEER,		 // Another cluster.
		[0xd] = HIT_IN(REM_CCE1, ANY_CACHE) | REMOTE | FROM_PEER,
		[0xe] = HIT_IN(LOC_RAM, RAM) | UNSHARED,
	};

	if (record->is_store) // These cores tell nothing of where a store went.
		return PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA) | PERF_MEM_S(SNOOP, NA);
	return record->source < ARRAY_SIZE(levels) ? levels[record->source] : 0;
}

static uint64_t level_by_events(uint64_t events)
{
	uint64_t remote = events & SPE_REMOTE_ACCESS ? REMOTE : 0;

	if (events & (SPE_LLC_ACCESS | SPE_LLC_MISS))
		return remote | PERF_MEM_S(LVL, L3) |
		       (events & SPE_LLC_MISS ? PERF_MEM_S(LVL, MISS) : PERF_MEM_S(LVL, HIT));
	if (events & (SPE_L1D_ACCESS | SPE_L1D_REFILL))
		return remote | PERF_MEM_S(LVL, L1) |
		       (events & SPE_L1D_REFILL ? PERF_MEM_S(LVL, MISS) : PERF_MEM_S(LVL, HIT));
	return remote;
}

uint64_t spe_data_source(const struct spe_record *record, bool has_neoverse_sources)
{
	if (!record->is_load && !record->is_store)
		return 0;
	uint64_t source = record->is_load ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE);
	source |= has_neoverse_sources && (record->has_source || record->is_store) ?
			  neoverse_level(record) :
			  level_by_events(record->events);
	if (record->events & (SPE_TLB_ACCESS | SPE_TLB_WALK))
		source |= PERF_MEM_S(TLB, WK) |
			  (record->events & SPE_TLB_WALK ? PERF_MEM_S(TLB, MISS) :
							   PERF_MEM_S(TLB, HIT));
	return source;
}

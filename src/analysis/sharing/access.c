#include "analysis/sharing/access.h"

#include <linux/perf_event.h>
#include <stdbool.h>

#define IF(condition, count) ((condition) ? ACCESS_BIT(count) : 0)
#define REMOTE_CACHES (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2)
#define REMOTE_MEMORY (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2)

/** In the bits of .mem_lvl. Newer CPUs give a number instead, and say apart that it is remote. */
static uint64_t level_of(union perf_mem_data_src source)
{
	static const uint16_t by_number[16] = {
		[PERF_MEM_LVLNUM_L1] = PERF_MEM_LVL_L1,
		[PERF_MEM_LVLNUM_L2] = PERF_MEM_LVL_L2,
		[PERF_MEM_LVLNUM_L3] = PERF_MEM_LVL_L3,
		[PERF_MEM_LVLNUM_L4] = PERF_MEM_LVL_L3,
		[PERF_MEM_LVLNUM_ANY_CACHE] = PERF_MEM_LVL_L3,
		[PERF_MEM_LVLNUM_LFB] = PERF_MEM_LVL_LFB,
		[PERF_MEM_LVLNUM_IO] = PERF_MEM_LVL_IO,
		[PERF_MEM_LVLNUM_RAM] = PERF_MEM_LVL_LOC_RAM,
		[PERF_MEM_LVLNUM_PMEM] = PERF_MEM_LVL_LOC_RAM,
		[PERF_MEM_LVLNUM_CXL] = PERF_MEM_LVL_LOC_RAM,
	};
	uint64_t outcome = source.mem_lvl &
			   (PERF_MEM_LVL_NA | PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS);
	uint64_t level = source.mem_lvl & ~outcome ?: by_number[source.mem_lvl_num];

	if (!outcome && by_number[source.mem_lvl_num])
		outcome = PERF_MEM_LVL_HIT;
	if (source.mem_remote && level & (PERF_MEM_LVL_LOC_RAM | REMOTE_MEMORY))
		level = PERF_MEM_LVL_REM_RAM1;
	else if (source.mem_remote)
		level = PERF_MEM_LVL_REM_CCE1;
	return outcome | level;
}

static access_set classify_load(union perf_mem_data_src source, uint64_t level)
{
	bool was_changed = source.mem_snoop & PERF_MEM_SNOOP_HITM;
	bool was_found = source.mem_snoop & PERF_MEM_SNOOP_HIT;
	bool is_peers = source.mem_snoopx & PERF_MEM_SNOOPX_PEER;
	bool is_remote = level & REMOTE_CACHES;
	uint64_t hit = level & PERF_MEM_LVL_HIT ? level : 0;
	bool in_memory = hit & (PERF_MEM_LVL_LOC_RAM | REMOTE_MEMORY);

	// AMD reports a line that another core of the complex had changed as a hit in L2.
	return IF(level & PERF_MEM_LVL_MISS, LOAD_MISS) |
	       IF(hit & PERF_MEM_LVL_UNC, LOAD_UNCACHED) | IF(hit & PERF_MEM_LVL_IO, LOAD_IO) |
	       IF(hit & PERF_MEM_LVL_LFB, LOAD_FILL_BUFFER) | IF(hit & PERF_MEM_LVL_L1, LOAD_L1) |
	       IF(hit & PERF_MEM_LVL_L2 && !was_changed, LOAD_L2) |
	       IF(hit & PERF_MEM_LVL_L3 && !was_changed, LOAD_LLC) |
	       IF(hit & (PERF_MEM_LVL_L2 | PERF_MEM_LVL_L3) && was_changed, LOAD_LOCAL_HITM) |
	       IF(hit & (PERF_MEM_LVL_L2 | PERF_MEM_LVL_L3) && is_peers, LOAD_LOCAL_PEER) |
	       IF(hit & PERF_MEM_LVL_LOC_RAM, LOAD_LOCAL_DRAM) |
	       IF(hit & REMOTE_MEMORY, LOAD_REMOTE_DRAM) | IF(in_memory && was_found, LOAD_SHARED) |
	       IF(in_memory && !was_found, LOAD_EXCLUSIVE) |
	       IF(is_remote && was_changed, LOAD_REMOTE_HITM) |
	       IF(is_remote && !was_changed && (was_found || is_peers), LOAD_REMOTE_HIT) |
	       IF(is_remote && is_peers, LOAD_REMOTE_PEER);
}

static access_set classify_store(uint64_t level)
{
	uint64_t hit = level & PERF_MEM_LVL_HIT ? level : 0;

	return IF(hit & PERF_MEM_LVL_UNC, STORE_UNCACHED) |
	       IF(hit & PERF_MEM_LVL_L1, STORE_L1_HIT) |
	       IF(level & PERF_MEM_LVL_MISS && level & PERF_MEM_LVL_L1, STORE_L1_MISS) |
	       IF(level & PERF_MEM_LVL_NA, STORE_NO_LEVEL);
}

access_set access_classify(uint64_t data_source, uint64_t address)
{
	union perf_mem_data_src source = { .val = data_source };
	access_set set = ACCESS_BIT(ACCESS_RECORDS) |
			 IF(source.mem_lock & PERF_MEM_LOCK_LOCKED, ACCESS_LOCKED) |
			 IF(source.mem_blk & PERF_MEM_BLK_DATA, ACCESS_BLOCKED_BY_DATA) |
			 IF(source.mem_blk & PERF_MEM_BLK_ADDR, ACCESS_BLOCKED_BY_ADDRESS);

	if (source.mem_op & PERF_MEM_OP_LOAD)
		return set | ACCESS_BIT(LOAD_ALL) |
		       (address ? classify_load(source, level_of(source)) :
				  ACCESS_BIT(LOAD_NO_ADDRESS));
	if (source.mem_op & PERF_MEM_OP_STORE)
		return set | ACCESS_BIT(STORE_ALL) |
		       (address ? classify_store(level_of(source)) : ACCESS_BIT(STORE_NO_ADDRESS));
	return set | ACCESS_BIT(ACCESS_UNKNOWN);
}

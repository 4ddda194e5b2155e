// Loads and stores, counted by where their data was found.
#pragma once

#include <stdint.h>

enum access_count {
	ACCESS_RECORDS,
	ACCESS_LOCKED,
	ACCESS_BLOCKED_BY_DATA,
	ACCESS_BLOCKED_BY_ADDRESS,
	ACCESS_UNMAPPED, // Left to the caller to count.
	ACCESS_UNKNOWN,

	LOAD_ALL,
	LOAD_NO_ADDRESS,
	LOAD_UNCACHED,
	LOAD_IO,
	LOAD_MISS,
	LOAD_FILL_BUFFER,
	LOAD_L1,
	LOAD_L2,
	LOAD_LLC,
	LOAD_LOCAL_HITM, // Another core had changed the line.
	LOAD_REMOTE_HITM,
	LOAD_REMOTE_HIT,
	LOAD_LOCAL_PEER, // Another core had the line; Arm does not say whether it was changed.
	LOAD_REMOTE_PEER,
	LOAD_LOCAL_DRAM,
	LOAD_REMOTE_DRAM,
	LOAD_EXCLUSIVE,
	LOAD_SHARED,

	STORE_ALL,
	STORE_NO_ADDRESS,
	STORE_UNCACHED,
	STORE_L1_HIT,
	STORE_L1_MISS,
	STORE_NO_LEVEL,

	ACCESS_COUNTS,
};

/** A set of them. An access has one, and a column adds up one. */
typedef uint32_t access_set;
#define ACCESS_BIT(count) ((access_set)1 << (count))
#define HITM_LOADS (ACCESS_BIT(LOAD_LOCAL_HITM) | ACCESS_BIT(LOAD_REMOTE_HITM))
#define PEER_LOADS (ACCESS_BIT(LOAD_LOCAL_PEER) | ACCESS_BIT(LOAD_REMOTE_PEER))

/** What a sample with this PERF_SAMPLE_DATA_SRC and PERF_SAMPLE_ADDR counts towards. */
access_set access_classify(uint64_t data_source, uint64_t address);

struct access_counts {
	uint64_t of[ACCESS_COUNTS];
};

static inline void access_count(struct access_counts *counts, access_set set)
{
	for (; set; set &= set - 1)
		counts->of[__builtin_ctz(set)]++;
}

static inline uint64_t access_sum(const struct access_counts *counts, access_set set)
{
	uint64_t sum = 0;
	for (; set; set &= set - 1)
		sum += counts->of[__builtin_ctz(set)];
	return sum;
}

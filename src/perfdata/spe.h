// The records of Arm's Statistical Profiling Extension: one for each sampled operation.
//
// A record is a run of packets that ends in a timestamp or an end mark. The Arm Architecture
// Reference Manual for A-profile describes them, under "Statistical Profiling Extension Sample
// Record Specification".
#pragma once

#include "base/cursor.h"

/** Bits of the events packet. */
enum spe_event {
	SPE_L1D_ACCESS = 1 << 2,
	SPE_L1D_REFILL = 1 << 3,
	SPE_TLB_ACCESS = 1 << 4,
	SPE_TLB_WALK = 1 << 5,
	SPE_MISPREDICTED = 1 << 7,
	SPE_LLC_ACCESS = 1 << 8,
	SPE_LLC_MISS = 1 << 9,
	SPE_REMOTE_ACCESS = 1 << 10,
};

struct spe_record {
	uint64_t pc, address, physical_address, timestamp, events, source;
	uint32_t context;
	uint16_t latency;
	bool has_pc, has_source, has_context;
	bool is_kernel, is_load, is_store;
};

/**
 * Add the packets of @in to @record, which starts zeroed, and return true at its last one. False
 * leaves in @in the part of a packet that it ends in.
 */
bool spe_decode(struct cursor *in, struct spe_record *record);

/** Whether the data source packets of the core with this MIDR_EL1 are those of Arm's Neoverse. */
bool spe_has_neoverse_sources(uint64_t midr);

/** As PERF_SAMPLE_DATA_SRC has it. 0 for what is no load or store. */
uint64_t spe_data_source(const struct spe_record *record, bool has_neoverse_sources);

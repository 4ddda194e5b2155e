#include "perfdata/data_source.h"

#include <linux/perf_event.h>

struct source_bit {
	uint64_t bit;
	const char *name; // NULL ends a table.
};

/** Returns whether any bit had a name. */
static bool name_bits(struct text *out, uint64_t bits, const struct source_bit *names,
		      const char *joint)
{
	bool any = false;

	for (; names->name; names++) {
		if (bits & names->bit) {
			text_add(out, any ? joint : "");
			text_add(out, names->name);
			any = true;
		}
	}
	return any;
}

static void name_outcome(struct text *out, bool named, bool hit, bool miss)
{
	text_add(out, named ? "" : "N/A");
	text_add(out, hit ? " hit" : "");
	text_add(out, miss ? " miss" : "");
}

void data_source_operation(struct text *out, uint64_t source)
{
	static const struct source_bit names[] = {
		{ PERF_MEM_OP_NA, "N/A" },	{ PERF_MEM_OP_LOAD, "LOAD" },
		{ PERF_MEM_OP_STORE, "STORE" }, { PERF_MEM_OP_PFETCH, "PFETCH" },
		{ PERF_MEM_OP_EXEC, "EXEC" },	{},
	};

	if (!name_bits(out, source >> PERF_MEM_OP_SHIFT, names, " or "))
		text_add(out, "No");
}

void data_source_level(struct text *out, uint64_t source)
{
	static const struct source_bit names[] = {
		{ PERF_MEM_LVL_NA, "N/A" },
		{ PERF_MEM_LVL_L1, "L1" },
		{ PERF_MEM_LVL_LFB, "LFB/MAB" },
		{ PERF_MEM_LVL_L2, "L2" },
		{ PERF_MEM_LVL_L3, "L3" },
		{ PERF_MEM_LVL_LOC_RAM, "Local RAM" },
		{ PERF_MEM_LVL_REM_RAM1, "Remote RAM (1 hop)" },
		{ PERF_MEM_LVL_REM_RAM2, "Remote RAM (2 hops)" },
		{ PERF_MEM_LVL_REM_CCE1, "Remote Cache (1 hop)" },
		{ PERF_MEM_LVL_REM_CCE2, "Remote Cache (2 hops)" },
		{ PERF_MEM_LVL_IO, "I/O" },
		{ PERF_MEM_LVL_UNC, "Uncached" },
		{},
	};
	static const char *const numbered[16] = {
		[PERF_MEM_LVLNUM_CXL] = "CXL",
		[PERF_MEM_LVLNUM_IO] = "I/O",
		[PERF_MEM_LVLNUM_ANY_CACHE] = "Any cache",
		[PERF_MEM_LVLNUM_LFB] = "LFB/MAB",
		[PERF_MEM_LVLNUM_RAM] = "RAM",
		[PERF_MEM_LVLNUM_PMEM] = "PMEM",
		[PERF_MEM_LVLNUM_NA] = "N/A",
	};
	static const char *const hops[8] = {
		[PERF_MEM_HOPS_0] = "core, same node",
		[PERF_MEM_HOPS_1] = "node, same socket",
		[PERF_MEM_HOPS_2] = "socket, same board",
		[PERF_MEM_HOPS_3] = "board",
	};
	union perf_mem_data_src data = { .val = source };
	bool named = false;

	text_add(out, data.mem_remote ? "Remote " : "");
	if (hops[data.mem_hops])
		text_printf(out, "%s ", hops[data.mem_hops]);
	else
		named = name_bits(out, data.mem_lvl, names, " or ");
	if (data.mem_lvl_num) {
		text_add(out, named ? " or " : "");
		if (numbered[data.mem_lvl_num])
			text_add(out, numbered[data.mem_lvl_num]);
		else
			text_printf(out, "L%u", (unsigned)data.mem_lvl_num);
	}
	name_outcome(out, named || data.mem_lvl_num, data.mem_lvl & PERF_MEM_LVL_HIT,
		     data.mem_lvl & PERF_MEM_LVL_MISS);
}

void data_source_snoop(struct text *out, uint64_t source)
{
	static const struct source_bit names[] = {
		{ PERF_MEM_S(SNOOP, NA), "N/A" },     { PERF_MEM_S(SNOOP, NONE), "None" },
		{ PERF_MEM_S(SNOOP, HIT), "Hit" },    { PERF_MEM_S(SNOOP, MISS), "Miss" },
		{ PERF_MEM_S(SNOOP, HITM), "HitM" },  { PERF_MEM_S(SNOOPX, FWD), "Fwd" },
		{ PERF_MEM_S(SNOOPX, PEER), "Peer" }, {},
	};

	if (!name_bits(out, source, names, " or "))
		text_add(out, "N/A");
}

void data_source_tlb(struct text *out, uint64_t source)
{
	static const struct source_bit names[] = {
		{ PERF_MEM_S(TLB, NA), "N/A" },	  { PERF_MEM_S(TLB, L1), "L1" },
		{ PERF_MEM_S(TLB, L2), "L2" },	  { PERF_MEM_S(TLB, WK), "Walker" },
		{ PERF_MEM_S(TLB, OS), "Fault" }, {},
	};

	name_outcome(out, name_bits(out, source, names, " or "), source & PERF_MEM_S(TLB, HIT),
		     source & PERF_MEM_S(TLB, MISS));
}

void data_source_locked(struct text *out, uint64_t source)
{
	if (source & PERF_MEM_S(LOCK, NA))
		text_add(out, "N/A");
	else
		text_add(out, source & PERF_MEM_S(LOCK, LOCKED) ? "Yes" : "No");
}

void data_source_blocked(struct text *out, uint64_t source)
{
	static const struct source_bit names[] = {
		{ PERF_MEM_S(BLK, DATA), " Data" },
		{ PERF_MEM_S(BLK, ADDR), " Addr" },
		{},
	};

	if (source & PERF_MEM_S(BLK, NA) || !name_bits(out, source, names, ""))
		text_add(out, " N/A");
}

void data_source_print(struct text *out, uint64_t source)
{
	static const struct {
		const char *label;
		void (*print)(struct text *out, uint64_t source);
	} parts[] = {
		{ "|OP ", data_source_operation }, { "|LVL ", data_source_level },
		{ "|SNP ", data_source_snoop },	   { "|TLB ", data_source_tlb },
		{ "|LCK ", data_source_locked },   { "|BLK ", data_source_blocked },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		text_add(out, parts[i].label);
		parts[i].print(out, source);
	}
}

void transaction_flags(struct text *out, uint64_t flags)
{
	static const struct source_bit names[] = {
		{ PERF_TXN_ELISION, "EL " },
		{ PERF_TXN_TRANSACTION, "TX " },
		{ PERF_TXN_SYNC, "SYNC " },
		{ PERF_TXN_ASYNC, "ASYNC " },
		{ PERF_TXN_RETRY, "RETRY " },
		{ PERF_TXN_CONFLICT, "CON " },
		{ PERF_TXN_CAPACITY_WRITE, "CAP-WRITE " },
		{ PERF_TXN_CAPACITY_READ, "CAP-READ " },
		{},
	};

	name_bits(out, flags, names, "");
	if (flags && !(flags & (PERF_TXN_SYNC | PERF_TXN_ASYNC)))
		text_add(out, "NEITHER ");
	if (flags >> PERF_TXN_ABORT_SHIFT)
		text_printf(out, ":%x", (unsigned)(flags >> PERF_TXN_ABORT_SHIFT));
}

void print_page_size(struct text *out, uint64_t size)
{
	const char *unit = "BKMG";
	if (!size) {
		text_add(out, "N/A");
		return;
	}
	for (; size >= 1024 && unit[1]; unit++)
		size /= 1024;
	text_unsigned(out, size, 0);
	text_char(out, *unit);
}

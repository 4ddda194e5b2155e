// What `c2c report` says of the whole recording.
#include "view/sharing/sharing.h"

#include "base/escape.h"

#define RULE "=================================================\n"
#define BIT ACCESS_BIT
#define LLC_HITS (BIT(LOAD_LLC) | BIT(LOAD_LOCAL_HITM))
#define LLC_MISSES                                                             \
	(BIT(LOAD_LOCAL_DRAM) | BIT(LOAD_REMOTE_DRAM) | BIT(LOAD_REMOTE_HIT) | \
	 BIT(LOAD_REMOTE_HITM))

struct total_row {
	const char *label;
	access_set counted;
	access_set whole; // If not empty, the row is a percentage of these.
};

static const struct total_row of_recording[] = {
	{ "Total records", BIT(ACCESS_RECORDS) },
	{ "Locked Load/Store Operations", BIT(ACCESS_LOCKED) },
	{ "Load Operations", BIT(LOAD_ALL) },
	{ "Loads - uncacheable", BIT(LOAD_UNCACHED) },
	{ "Loads - IO", BIT(LOAD_IO) },
	{ "Loads - Miss", BIT(LOAD_MISS) },
	{ "Loads - no mapping", BIT(LOAD_NO_ADDRESS) },
	{ "Load Fill Buffer Hit", BIT(LOAD_FILL_BUFFER) },
	{ "Load L1D hit", BIT(LOAD_L1) },
	{ "Load L2D hit", BIT(LOAD_L2) },
	{ "Load LLC hit", LLC_HITS },
	{ "Load Local HITM", BIT(LOAD_LOCAL_HITM) },
	{ "Load Remote HITM", BIT(LOAD_REMOTE_HITM) },
	{ "Load Remote HIT", BIT(LOAD_REMOTE_HIT) },
	{ "Load Local DRAM", BIT(LOAD_LOCAL_DRAM) },
	{ "Load Remote DRAM", BIT(LOAD_REMOTE_DRAM) },
	{ "Load MESI State Exclusive", BIT(LOAD_EXCLUSIVE) },
	{ "Load MESI State Shared", BIT(LOAD_SHARED) },
	{ "Load LLC Misses", LLC_MISSES },
	{ "Load access blocked by data", BIT(ACCESS_BLOCKED_BY_DATA) },
	{ "Load access blocked by address", BIT(ACCESS_BLOCKED_BY_ADDRESS) },
	{ "Load HIT Local Peer", BIT(LOAD_LOCAL_PEER) },
	{ "Load HIT Remote Peer", BIT(LOAD_REMOTE_PEER) },
	{ "LLC Misses to Local DRAM", BIT(LOAD_LOCAL_DRAM), LLC_MISSES },
	{ "LLC Misses to Remote DRAM", BIT(LOAD_REMOTE_DRAM), LLC_MISSES },
	{ "LLC Misses to Remote cache (HIT)", BIT(LOAD_REMOTE_HIT), LLC_MISSES },
	{ "LLC Misses to Remote cache (HITM)", BIT(LOAD_REMOTE_HITM), LLC_MISSES },
	{ "Store Operations", BIT(STORE_ALL) },
	{ "Store - uncacheable", BIT(STORE_UNCACHED) },
	{ "Store - no mapping", BIT(STORE_NO_ADDRESS) },
	{ "Store L1D Hit", BIT(STORE_L1_HIT) },
	{ "Store L1D Miss", BIT(STORE_L1_MISS) },
	{ "Store No available memory level", BIT(STORE_NO_LEVEL) },
	{ "No Page Map Rejects", BIT(ACCESS_UNMAPPED) },
	{ "Unable to parse data source", BIT(ACCESS_UNKNOWN) },
	{},
};

static const struct total_row of_shared_lines[] = {
	{ "Load HITs on shared lines", BIT(LOAD_ALL) },
	{ "Fill Buffer Hits on shared lines", BIT(LOAD_FILL_BUFFER) },
	{ "L1D hits on shared lines", BIT(LOAD_L1) },
	{ "L2D hits on shared lines", BIT(LOAD_L2) },
	{ "LLC hits on shared lines", LLC_HITS },
	{ "Load hits on peer cache or nodes", PEER_LOADS },
	{ "Locked Access on shared lines", BIT(ACCESS_LOCKED) },
	{ "Blocked Access on shared lines",
	  BIT(ACCESS_BLOCKED_BY_DATA) | BIT(ACCESS_BLOCKED_BY_ADDRESS) },
	{ "Store HITs on shared lines", BIT(STORE_ALL) },
	{ "Store L1D hits on shared lines", BIT(STORE_L1_HIT) },
	{ "Store No available memory level", BIT(STORE_NO_LEVEL) },
	{ "Total Merged records", HITM_LOADS | BIT(STORE_ALL) },
	{},
};

void sharing_print_title(struct text *out, const char *padded_title)
{
	text_printf(out, RULE "%-49s\n" RULE, padded_title);
}

static void print_label(struct text *out, const char *label)
{
	text_printf(out, "  %-34s: ", label);
}

static void print_rows(struct text *out, const struct total_row *row,
		       const struct access_counts *counts)
{
	for (; row->label; row++) {
		uint64_t count = access_sum(counts, row->counted);
		print_label(out, row->label);
		if (row->whole)
			text_printf(out, "%10.1f%%",
				    percent_of(count, access_sum(counts, row->whole)));
		else
			text_unsigned(out, count, 10);
		text_char(out, '\n');
	}
	text_char(out, '\n');
}

static void print_details(const struct sharing_view *view, struct text *out)
{
	access_set contended = view->sharing->options.contended;

	sharing_print_title(out, "                 c2c details");
	vec_for_each(event, &view->header->events) {
		print_label(out, (*event)->index ? "" : "Events");
		text_name(out, (*event)->name);
		text_char(out, '\n');
	}
	print_label(out, "Cachelines sort on");
	text_add(out, contended == PEER_LOADS		? "Peer Snoop\n" :
		      contended == HITM_LOADS		? "Total HITMs\n" :
		      contended == BIT(LOAD_LOCAL_HITM) ? "Local HITMs\n" :
							  "Remote HITMs\n");
	print_label(out, "Cacheline data grouping");
	text_printf(out, "offset,%s\n", view->grouping);
}

struct error *sharing_print(const struct sharing_view *view, struct text *out)
{
	const struct sharing *sharing = view->sharing;

	sharing_print_title(out, "            Trace Event Information");
	print_rows(out, of_recording, &sharing->total);
	sharing_print_title(out, "    Global Shared Cache Line Event Information");
	print_label(out, "Total Shared Cache Lines");
	text_unsigned(out, sharing->shared_line_count, 10);
	text_char(out, '\n');
	print_rows(out, of_shared_lines, &sharing->on_shared_lines);
	print_details(view, out);
	return view->only_totals ? NULL : sharing_print_tables(view, out);
}

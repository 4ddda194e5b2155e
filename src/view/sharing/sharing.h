// The tables of `c2c report`, in perf's layout.
#pragma once

#include "analysis/sharing/sharing.h"
#include "view/report/chains.h"

enum node_detail { NODES_LISTED, NODES_WITH_SHARES, NODES_WITH_CPUS };

struct sharing_view {
	struct sharing *sharing;
	const struct header *header;
	const char *grouping; // As typed: "pid,iaddr".
	enum node_detail nodes;
	bool only_totals, full_symbols;
	struct chain_style chains;
};

MUST_CHECK struct error *sharing_print(const struct sharing_view *view, struct text *out);

// For the files of this folder.

void sharing_print_title(struct text *out, const char *padded_title);
MUST_CHECK struct error *sharing_print_tables(const struct sharing_view *view, struct text *out);

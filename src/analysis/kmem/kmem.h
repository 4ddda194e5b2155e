// Adds up what the kernel allocated, from its slab and page allocators' tracepoints.
#pragma once

#include "analysis/tracepoints.h"
#include "base/containers/index.h"
#include "process/place.h"

#define PAGE_ORDERS 11

enum migrate_type {
	MIGRATE_UNMOVABLE,
	MIGRATE_RECLAIMABLE,
	MIGRATE_MOVABLE,
	MIGRATE_RESERVED,
	MIGRATE_OTHER,
	MIGRATE_TYPES
};

/** The allocations of one call site, or those that gave one address. */
struct allocations {
	uint64_t key; // The call site's address, the object's, or the page's frame number.
	// Pages are told apart by these too.
	uint32_t order, gfp;
	enum migrate_type migrate_type;

	const char *gfp_names;
	struct place site; // Of the latest.
	uint64_t hits, requested, allocated;
	uint64_t foreign_frees; // Freed on another CPU than they were allocated on.

	// Of the latest allocation at this address.
	uint64_t last_size;
	uint32_t last_site; // An index into the table of call sites.
	int32_t last_cpu;
	bool is_live;
};

struct allocation_table {
	VEC_MEMBERS(struct allocations);
	struct index index;
};

struct page_total {
	uint64_t requests, bytes;
};

/** Set the members before the gap and zero the rest. */
struct kmem {
	bool wants_slab, wants_pages;
	bool counts_live_pages; // A free takes its pages out of the tables again.

	struct allocation_table slab_sites, slab_objects;
	uint64_t slab_allocations, remote_allocations, requested, allocated, freed;

	struct allocation_table page_sites, pages;
	struct page_total page_allocations, page_frees, unmatched_frees, page_failures;
	uint64_t by_order[PAGE_ORDERS][MIGRATE_TYPES];

	bool has_slab_frees, has_page_frees; // The recording has those events.
	struct consumer consumer;
	struct tracepoints tracepoints;
	struct map live_pages, gfp_names, node_by_cpu, is_allocator;
	uint64_t page_size;
	bool has_old_migrate_types;
	struct arena arena;
};

/** If neither kind is wanted, takes slab events, or else pages. Fails if there are none. */
MUST_CHECK struct error *kmem_follow(struct kmem *kmem, struct source *source);
void kmem_deinit(struct kmem *kmem);

#include "analysis/kmem/kmem.h"

#include "analysis/kmem/hits.h"
#include "base/file.h"
#include "binary/binary.h"
#include "capture/target/target.h"
#include "perfdata/nodes.h"

static uint64_t hash_of(const struct allocations *like)
{
	return hash_pair(like->key,
			 (uint64_t)like->gfp << 32 | like->order << 8 | like->migrate_type);
}

static struct allocations *find(const struct allocation_table *table,
				const struct allocations *like)
{
	index_for_each_match(at, &table->index, hash_of(like)) {
		struct allocations *row = &table->items[at];
		if (row->key == like->key && row->order == like->order && row->gfp == like->gfp &&
		    row->migrate_type == like->migrate_type)
			return row;
	}
	return NULL;
}

// Adds the one allocation @one under @key.
static struct error *add(struct allocation_table *table, uint64_t key, struct allocations one,
			 struct allocations **row)
{
	one.key = key;
	*row = find(table, &one);
	if (*row) {
		one.hits += (*row)->hits;
		one.requested += (*row)->requested;
		one.allocated += (*row)->allocated;
		one.foreign_frees = (*row)->foreign_frees;
		**row = one;
		return NULL;
	}
	TRY(index_add(&table->index, hash_of(&one), table->count));
	TRY(vec_push(table, one));
	*row = vec_last(table);
	return NULL;
}

static struct error *add_both(struct allocation_table *sites, struct allocation_table *objects,
			      uint64_t object, struct allocations one, struct allocations **row)
{
	one.hits = 1;
	one.last_size = one.allocated;
	one.is_live = true;
	TRY(add(sites, one.site.address, one, row));
	one.last_site = *row - sites->items;
	return add(objects, object, one, row);
}

static struct error *allocate_object(struct kmem *kmem, const struct observation *seen,
				     const struct tracepoint_hit *hit)
{
	struct allocations *row, one = {
		.site = kmem_site_at(seen, hit_number(hit, SITE)),
		.requested = hit_number(hit, REQUESTED),
		.allocated = hit_number(hit, ALLOCATED),
		.last_cpu = seen->sample->cpu,
	};
	kmem->slab_allocations++;
	kmem->requested += one.requested;
	kmem->allocated += one.allocated;
	const struct map_entry *own_node = map_find(&kmem->node_by_cpu, one.last_cpu);
	int32_t node = hit->fields[NODE] ? (int32_t)hit_number(hit, NODE) : -1;
	kmem->remote_allocations += own_node && node >= 0 && own_node->value != (uint64_t)node;
	return add_both(&kmem->slab_sites, &kmem->slab_objects, hit_number(hit, POINTER), one,
			&row);
}

static void free_object(struct kmem *kmem, const struct observation *seen,
			const struct tracepoint_hit *hit)
{
	struct allocations *object = find(&kmem->slab_objects,
					  &(struct allocations){ hit_number(hit, POINTER) });
	if (!object)
		return;
	// Allocations in bulk are not traced. After one, the slot's size is known but not its CPU.
	kmem->freed += object->last_size;
	if (object->is_live && object->last_cpu != seen->sample->cpu) {
		object->foreign_frees++;
		kmem->slab_sites.items[object->last_site].foreign_frees++;
	}
	object->is_live = false;
}

static enum migrate_type migrate_type_of(const struct kmem *kmem, uint64_t number)
{
	if (!kmem->has_old_migrate_types && (number == 1 || number == 2))
		return number == 1 ? MIGRATE_MOVABLE : MIGRATE_RECLAIMABLE;
	return min(number, (uint64_t)MIGRATE_OTHER);
}

static void count_request(struct page_total *total, uint64_t bytes)
{
	total->requests++;
	total->bytes += bytes;
}

static struct error *allocate_pages(struct kmem *kmem, const struct observation *seen,
				    const struct tracepoint_hit *hit, uint64_t bytes)
{
	uint64_t page = kmem_page_of(hit);
	count_request(&kmem->page_allocations, bytes);
	if (kmem_page_failed(hit)) {
		count_request(&kmem->page_failures, bytes);
		return NULL;
	}
	struct allocations *row, one = {
		.order = hit_number(hit, ORDER),
		.gfp = hit_number(hit, GFP),
		.migrate_type = migrate_type_of(kmem, hit_number(hit, MIGRATE_TYPE)),
		.allocated = bytes,
	};
	struct map_entry *names = map_ensure(&kmem->gfp_names, one.gfp);
	if (names && !names->pointer)
		names->pointer = hit_printed(hit, "gfp_flags", &kmem->arena);
	TRY(check_memory(names && names->pointer));
	one.gfp_names = names->pointer;
	TRY(kmem_page_site(&kmem->is_allocator, seen, &one.site));
	TRY(add_both(&kmem->page_sites, &kmem->pages, page, one, &row));
	if (one.order < PAGE_ORDERS)
		kmem->by_order[one.order][one.migrate_type]++;
	return map_set(&kmem->live_pages, page, row - kmem->pages.items);
}

static void take_back(struct allocations *row, uint64_t bytes)
{
	row->hits--;
	row->allocated -= bytes;
}

static void free_pages(struct kmem *kmem, const struct tracepoint_hit *hit, uint64_t bytes)
{
	count_request(&kmem->page_frees, bytes);
	const struct map_entry *live = map_find(&kmem->live_pages, kmem_page_of(hit));
	if (!live) {
		count_request(&kmem->unmatched_frees, bytes);
		return;
	}
	struct allocations *row = &kmem->pages.items[live->value];
	map_remove(&kmem->live_pages, row->key);
	if (!kmem->counts_live_pages)
		return;
	take_back(row, row->last_size);
	take_back(&kmem->page_sites.items[row->last_site], row->last_size);
	if (row->order < PAGE_ORDERS)
		kmem->by_order[row->order][row->migrate_type]--;
}

static struct error *prepare(struct kmem *kmem, const struct source *source)
{
	bool has_slab = source_tracepoint(source, &kmem_uses[KMALLOC]);
	bool has_pages = source_tracepoint(source, &kmem_uses[PAGE_ALLOC]);

	if (!kmem->wants_slab && !kmem->wants_pages)
		*(has_pages && !has_slab ? &kmem->wants_pages : &kmem->wants_slab) = true;
	const char *lacking = kmem->wants_slab && !has_slab   ? "slab" :
			      kmem->wants_pages && !has_pages ? "page" :
								NULL;
	if (lacking)
		return error_hint(error_new(ERROR_BAD_DATA,
					    "the recording has no %s allocator events", lacking),
				  "make one with 'sonde kmem --%s record'", lacking);

	kmem->has_slab_frees = source_tracepoint(source, &kmem_uses[KFREE]) ||
			       source_tracepoint(source, &kmem_uses[CACHE_FREE]);
	kmem->has_page_frees = source_tracepoint(source, &kmem_uses[PAGE_FREE]);
	if (kmem->counts_live_pages && !kmem->has_page_frees)
		return error_hint(
			error_new(ERROR_BAD_DATA,
				  "--live: the recording does not say which pages were freed"),
			"make one with 'sonde kmem --page record'");

	const struct header *header = source->header;
	kmem->page_size = trace_formats_page_size(source->formats);
	kmem->has_old_migrate_types = header->host.os_release &&
				      strverscmp(header->host.os_release, "4.4") < 0;
	return nodes_of_cpus(header, &kmem->node_by_cpu);
}

static struct error *on_sample(struct consumer *consumer, const struct observation *seen)
{
	struct kmem *kmem = container_of(consumer, struct kmem, consumer);

	const struct tracepoint_hit *hit;
	TRY(tracepoints_match(&kmem->tracepoints, seen, &hit));
	if (hit->use < 0 || !(hit->use >= PAGE_ALLOC ? kmem->wants_pages : kmem->wants_slab))
		return NULL;
	if (hit->use < KFREE)
		return allocate_object(kmem, seen, hit);
	if (hit->use < PAGE_ALLOC) {
		free_object(kmem, seen, hit);
		return NULL;
	}
	uint64_t bytes = kmem->page_size << (hit_number(hit, ORDER) % 64);
	if (hit->use == PAGE_ALLOC)
		return allocate_pages(kmem, seen, hit, bytes);
	free_pages(kmem, hit, bytes);
	return NULL;
}

struct error *kmem_follow(struct kmem *kmem, struct source *source)
{
	kmem->consumer = (struct consumer){ .sample = on_sample };
	kmem->tracepoints.uses = kmem_uses;
	TRY(prepare(kmem, source));
	return source_run(source, &kmem->consumer);
}

static void allocation_table_deinit(struct allocation_table *table)
{
	vec_deinit(table);
	index_deinit(&table->index);
}

void kmem_deinit(struct kmem *kmem)
{
	allocation_table_deinit(&kmem->slab_sites);
	allocation_table_deinit(&kmem->slab_objects);
	allocation_table_deinit(&kmem->page_sites);
	allocation_table_deinit(&kmem->pages);
	tracepoints_deinit(&kmem->tracepoints);
	map_deinit(&kmem->live_pages);
	map_deinit(&kmem->gfp_names);
	map_deinit(&kmem->node_by_cpu);
	map_deinit(&kmem->is_allocator);
	arena_deinit(&kmem->arena);
}

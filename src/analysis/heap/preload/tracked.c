// A set of addresses without a lock. It is a row of ever larger tables, of which a block takes the
// first with room in its bucket. So nothing ever moves, and a search reads a cache line of each.

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "analysis/heap/preload/preload.h"
#include "base/containers/hash.h"

enum { TABLES = 10, FIRST_BUCKETS = 256, BUCKET_SLOTS = 8 };

typedef _Atomic uintptr_t bucket[BUCKET_SLOTS];

_Atomic uint8_t suspects[SUSPECTS];
static _Alignas(64) bucket first_table[FIRST_BUCKETS];
static bucket *_Atomic tables[TABLES] = { first_table };
static atomic_bool tracks_all;

static size_t buckets_in(size_t table)
{
	return (size_t)FIRST_BUCKETS << 2 * table;
}

/** Put @new in the place of @old, in the bucket of @block. */
static bool replace(size_t table, const void *block, uintptr_t old, uintptr_t new)
{
	_Atomic uintptr_t *slots = tables[table][hash_u64((uintptr_t)block) % buckets_in(table)];

	for (size_t i = 0; i < BUCKET_SLOTS; i++)
		if (slots[i] == old &&
		    atomic_compare_exchange_strong(&slots[i], &(uintptr_t){ old }, new))
			return true;
	return false;
}

static bool add_table(size_t table)
{
	size_t size = buckets_in(table) * sizeof(bucket);
	int errnum = errno;
	bucket *new = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);

	if (new != MAP_FAILED &&
	    !atomic_compare_exchange_strong(&tables[table], &(bucket *){ 0 }, new))
		syscall(SYS_munmap, new, size);
	errno = errnum;
	return tables[table];
}

/** A count that has reached the top stays there. */
static void count_suspect(const void *block, int change)
{
	_Atomic uint8_t *slot = suspects_like(block);

	for (uint8_t count = *slot; count != UINT8_MAX;)
		if (atomic_compare_exchange_weak(slot, &count, count + change))
			break;
}

void track_all(void)
{
	tracks_all = true;
	memset((void *)suspects, UINT8_MAX, sizeof(suspects));
}

void track(const void *block)
{
	if (tracks_all)
		return;
	count_suspect(block, 1);
	for (size_t table = 0; table < TABLES && (tables[table] || add_table(table)); table++)
		if (replace(table, block, 0, (uintptr_t)block))
			return;
	track_all(); // Out of memory. sonde ignores the frees of blocks that it does not know.
}

bool untrack(const void *block)
{
	if (!block || tracks_all)
		return block;
	for (size_t table = 0; table < TABLES && tables[table]; table++) {
		if (replace(table, block, (uintptr_t)block, 0)) {
			count_suspect(block, -1);
			return true;
		}
	}
	return false;
}

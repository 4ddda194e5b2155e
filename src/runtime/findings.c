#include "runtime/findings.h"

#define MOST_BYTES (64 << 20)

void findings_deinit(struct runtime_findings *findings)
{
	for (int kind = 0; kind < FINDING_KINDS; kind++)
		map_deinit(&findings->kinds[kind]);
	arena_deinit(&findings->arena);
	findings->size = 0;
}

void findings_trim(struct runtime_findings *findings)
{
	if (unlikely(findings->size > MOST_BYTES))
		findings_deinit(findings);
}

void *findings_alloc(struct runtime_findings *findings, size_t size)
{
	findings->size += size;
	return arena_alloc(&findings->arena, size);
}

void findings_keep(struct runtime_findings *findings, unsigned kind, uint64_t key, uint64_t value)
{
	findings->size += 4 * sizeof(struct map_entry); // A map may be mostly empty.
	error_destroy(map_set(&findings->kinds[kind], key, value));
}

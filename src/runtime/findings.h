// What has been read of a process and may be needed again, by kind and key: mostly an address.
// A process can make code for ever, so all is dropped when it is much. A zeroed one is empty.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/map.h"

#define FINDING_KINDS 8 // Each runtime numbers its own, from OWN_FINDINGS on.
enum { FOUND_FRAMES, OWN_FINDINGS };

struct runtime_findings {
	struct map kinds[FINDING_KINDS];
	struct arena arena;
	size_t size;
};

void findings_deinit(struct runtime_findings *findings);
/** Call it while no pointer to a finding is in use. */
void findings_trim(struct runtime_findings *findings);

/** Zeroed room for a finding, or NULL. */
void *findings_alloc(struct runtime_findings *findings, size_t size);
/** Without memory, it will be looked for again. */
void findings_keep(struct runtime_findings *findings, unsigned kind, uint64_t key, uint64_t value);

/** 0 if there is none. */
static inline uint64_t findings_value(const struct runtime_findings *findings, unsigned kind,
				      uint64_t key)
{
	const struct map_entry *entry = map_find(&findings->kinds[kind], key);
	return entry ? entry->value : 0;
}

/** Gives @finding back. */
static inline void *findings_add(struct runtime_findings *findings, unsigned kind, uint64_t key,
				 void *finding)
{
	findings_keep(findings, kind, key, (uintptr_t)finding);
	return finding;
}

static inline void *findings_get(const struct runtime_findings *findings, unsigned kind,
				 uint64_t key)
{
	return (void *)(uintptr_t)findings_value(findings, kind, key);
}

// The paths of cgroups, by their ids.
#pragma once

#include "base/containers/map.h"

/** Starts zeroed. */
struct cgroups {
	struct map by_id;
};

MUST_CHECK struct error *cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path);
/** NULL if it is unknown. Valid until the next change. */
const char *cgroups_path(const struct cgroups *cgroups, uint64_t id);
/** No record tells of an end, so ask the running kernel. Drop those that were gone before @settled.
 */
void cgroups_forget(struct cgroups *cgroups, uint64_t settled, uint64_t now);
void cgroups_deinit(struct cgroups *cgroups);

// Which memory node a CPU or a physical address belongs to, as a recording tells.
#pragma once

#include "perfdata/header.h"

#define NO_NODE (-1)

/** Add each CPU's node to @node_by_cpu. */
MUST_CHECK struct error *nodes_of_cpus(const struct header *header, struct map *node_by_cpu);

int node_of_address(const struct header *header, uint64_t physical_address);

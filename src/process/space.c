#include "process/space.h"

#include "process/jit/jit.h"
#include "process/language.h"
#include "process/ranges.h"

const struct mapping *space_mapping(const struct space *space, unsigned cpumode, uint64_t address)
{
	const struct mapping *mapping = NULL;

	if (cpumode == PERF_RECORD_MISC_USER)
		mapping = ranges_find(space->user, address);
	else if (cpumode == PERF_RECORD_MISC_KERNEL)
		mapping = ranges_find(space->modules, address) ?:
								 ranges_find(space->kernel, address);
	if (!mapping && is_language_address(address) && space->languages)
		mapping = language_table_mapping(space->languages, address);
	return mapping;
}

struct location space_locate_in(const struct space *space, const struct mapping *mapping,
				uint64_t address)
{
	if (!mapping)
		return (struct location){ .offset = address };

	uint64_t offset = mapping->jit ? jit_offset(mapping->jit, address, space->time) :
					 address - mapping->start + mapping->binary_offset;
	return (struct location){ mapping, mapping->binary, offset };
}

struct location space_locate(const struct space *space, unsigned cpumode, uint64_t address)
{
	return space_locate_in(space, space_mapping(space, cpumode, address), address);
}

struct location space_locate_any(const struct space *space, uint64_t address)
{
	struct location location = space_locate(space, PERF_RECORD_MISC_USER, address);
	return location.mapping ? location : space_locate(space, PERF_RECORD_MISC_KERNEL, address);
}

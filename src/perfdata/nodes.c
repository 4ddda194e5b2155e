#include "perfdata/nodes.h"

#include "base/parse.h"

#define HIGHEST_CPU 65535

struct error *nodes_of_cpus(const struct header *header, struct map *node_by_cpu)
{
	const struct feature_body *body = &header->features[FEATURE_NUMA_TOPOLOGY];
	struct cursor cursor = cursor_over(body->bytes, body->size, header->swapped);
	for (uint32_t nodes = cursor_u32(&cursor); nodes; nodes--) {
		uint32_t node = cursor_u32(&cursor);
		cursor_bytes(&cursor, 2 * sizeof(uint64_t)); // Its memory, in all and free.
		struct cursor field = cursor_slice(&cursor, cursor_u32(&cursor));
		const char *list = cursor_string(&field);
		if (!list)
			break;
		SCOPED(vec) struct int_vec cpus = {};
		TRY(error_wrap(parse_ranges(list, HIGHEST_CPU, &cpus), "the CPUs of memory node %u",
			       node));
		vec_for_each(cpu, &cpus)
			TRY(map_set(node_by_cpu, *cpu, node));
	}
	return NULL;
}

// Each node has a bit for each block of memory.
int node_of_address(const struct header *header, uint64_t physical_address)
{
	const struct feature_body *body = &header->features[FEATURE_MEM_TOPOLOGY];
	struct cursor in = cursor_over(body->bytes, body->size, header->swapped);

	cursor_u64(&in); // The version.
	uint64_t block = physical_address / (cursor_u64(&in) ?: UINT64_MAX);
	for (uint64_t nodes = cursor_u64(&in); nodes && !in.failed; nodes--) {
		uint64_t node = cursor_u64(&in);
		cursor_u64(&in); // The number of bits, which comes again.
		uint64_t bits = cursor_u64(&in);
		struct cursor words = cursor_slice(&in, (bits / 64 + !!(bits % 64)) * 8);
		cursor_array(&words, block / 64, 8);
		if (block < bits && cursor_u64(&words) >> block % 64 & 1)
			return (int)(node & INT16_MAX);
	}
	return NO_NODE;
}

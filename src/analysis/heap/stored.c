#include "analysis/heap/stored.h"

#include "perfdata/header.h"

enum { BLOCK_VERSION = 1, RELEASE_VERSION = 1, CAVEAT_VERSION = 1 };

const struct recorded_event *heap_event_of(const struct header *header)
{
	vec_for_each(each, &header->events) {
		const struct perf_event_attr *attr = &(*each)->attr;

		if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY &&
		    attr->sample_type & PERF_SAMPLE_RAW && !strcmp((*each)->name, HEAP_EVENT))
			return *each;
	}
	return NULL;
}

struct stored_block stored_block_encode(uint64_t size, bool is_mapping)
{
	return (struct stored_block){ BLOCK_VERSION, is_mapping, size };
}

bool stored_block_decode(const struct sample *sample, struct stored_block *block)
{
	if (sample->raw_size < sizeof(*block))
		return false;
	memcpy(block, sample->raw, sizeof(*block));
	return block->version == BLOCK_VERSION;
}

struct record *stored_release_encode(const struct stored_release *release,
				     union record_buffer *buffer)
{
	return private_encode(&(struct private_data){ PRIVATE_HEAP_RELEASE, RELEASE_VERSION,
						      release, sizeof(*release) },
			      buffer);
}

bool stored_release_decode(const struct record *record, struct stored_release *release)
{
	return private_decode_fixed(record, PRIVATE_HEAP_RELEASE, RELEASE_VERSION, release,
				    sizeof(*release));
}

struct record *stored_caveat_encode(const struct stored_caveat *caveat, union record_buffer *buffer)
{
	return private_encode(&(struct private_data){ PRIVATE_HEAP_CAVEAT, CAVEAT_VERSION, caveat,
						      sizeof(*caveat) },
			      buffer);
}

bool stored_caveat_decode(const struct record *record, struct stored_caveat *caveat)
{
	if (!private_decode_fixed(record, PRIVATE_HEAP_CAVEAT, CAVEAT_VERSION, caveat,
				  sizeof(*caveat)))
		return false;
	caveat->program[sizeof(caveat->program) - 1] = '\0';
	return caveat->spot < BLIND_SPOTS;
}

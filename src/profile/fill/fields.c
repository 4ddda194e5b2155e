#include "profile/fill/fields.h"

uint64_t field_number(const struct source *source, uint64_t time_quantum,
		      const struct observation *seen, const struct branch *branch,
		      enum profile_field field)
{
	const struct recorded_host *host = &source->header->host;
	const struct sample *sample = seen->sample;
	uint64_t value = 0;

	switch (field) {
	case FIELD_TIME:
	case FIELD_START:
		value = seen->end - seen->end % (time_quantum ?: 1);
		return field == FIELD_TIME ? value : seen->start < value ? seen->start : 0;
	case FIELD_CPU:
		return (int64_t)sample->cpu;
	case FIELD_SOCKET:
		return (size_t)sample->cpu < host->cpus.count ?
			       (int64_t)host->cpus.items[sample->cpu].socket :
			       -1;
	case FIELD_ADDRESS:
		return sample->ip;
	case FIELD_WEIGHT:
		return sample->weight;
	case FIELD_INSTRUCTION_LATENCY:
		return sample->instruction_latency;
	case FIELD_PIPELINE_CYCLES:
		return sample->pipeline_cycles;
	case FIELD_TRANSACTION:
		return sample->transaction;
	case FIELD_CODE_PAGE_SIZE:
		return sample->code_page_size;
	case FIELD_DATA_PAGE_SIZE:
		return sample->data_page_size;
	case FIELD_DATA_ADDRESS:
		return sample->addr;
	case FIELD_DATA_SOURCE:
		return sample->data_src;
	case FIELD_PHYSICAL_ADDRESS:
		return sample->phys_addr;
	case FIELD_FORMAT:
		return (uintptr_t)seen->event->format;
	case FIELD_BRANCH_FLAGS:
		memcpy(&value, (const char *)branch + 2 * sizeof(value), sizeof(value));
		return value;
	default:
		return 0;
	}
}

const char *field_text(const struct source *source, const struct observation *seen,
		       enum profile_field field)
{
	uint64_t cgroup = seen->sample->cgroup;

	if (field == FIELD_CGROUP)
		return cgroup ? machine_cgroup(source->machine, cgroup) ?: "unknown" : "N/A";
	if (field == FIELD_COMMAND_LINE)
		return command_line_at(&source->command_lines, seen->task.pid, seen->end) ?:
			       seen->task.process_comm;
	return seen->labels ? seen->labels[field - FIELD_LABELS] ?: "" : "";
}

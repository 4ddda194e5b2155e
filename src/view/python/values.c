#include "view/python/values.h"

#include "perfdata/data_source.h"
#include "process/place.h"
#include "view/script/extras.h"

#define NO_DATA_SOURCE                                                                             \
	(PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) | \
	 PERF_MEM_S(TLB, NA))

void python_values_deinit(struct python_values *values)
{
	map_deinit(&values->build_ids);
	arena_deinit(&values->arena);
	text_deinit(&values->scratch);
}

static struct text *emptied_scratch(struct python_values *values)
{
	values->scratch.length = 0;
	return &values->scratch;
}

static void put_scratch(struct python_values *values, const char *key)
{
	pickle_member(values->out, key, string, text_string(&values->scratch));
}

void python_field(struct python_values *values, const struct trace_field *field,
		  struct trace_data data)
{
	if (likely(field->kind == TRACE_FIELD_NUMBER)) {
		uint64_t number = trace_field_number(field, data);
		// perf does not extend the sign of a narrow field, and scripts are written for
		// that.
		if (field->size < sizeof(number))
			pickle_unsigned(values->out,
					number & ((UINT64_C(1) << 8 * field->size) - 1));
		else if (field->is_signed)
			pickle_signed(values->out, (int64_t)number);
		else
			pickle_unsigned(values->out, number);
		return;
	}
	struct trace_data bytes = trace_field_bytes(field, data);
	if (field->kind == TRACE_FIELD_ARRAY) {
		pickle_bytearray(values->out, bytes.bytes, bytes.size);
		return;
	}
	text_bytes(emptied_scratch(values), bytes.bytes, bytes.size);
	pickle_string(values->out, text_string(&values->scratch));
}

static void put_frame(struct pickle *out, const struct place *place,
		      const struct place_frame *frame)
{
	pickle_member(out, "ip", unsigned, place->address);
	if (frame->function) {
		uint64_t start = frame->symbol ? frame->symbol->start : 0;
		pickle_name(out, "sym");
		pickle_in(out, DICT) {
			pickle_member(out, "start", unsigned, start);
			pickle_member(out, "end", unsigned,
				      start + (frame->symbol ? frame->symbol->size : 0));
			pickle_member(out, "binding", unsigned,
				      frame->symbol ? frame->symbol->binding : 0);
			pickle_member(out, "name", name, frame->function);
		}
		pickle_member(out, "sym_off", unsigned, frame->distance);
	}
	if (place->binary)
		pickle_member(out, "dso", name, place->binary->path);
}

void python_chain(struct python_values *values, const struct observation *seen)
{
	struct place_frame frames[PLACE_FRAMES_MAX];
	struct pickle *out = values->out;
	unsigned details = seen->sample->user_stack_size ? WITH_INLINES : 0;
	unsigned left = values->max_stack;

	pickle_open(out);
	for (struct chain_frame at = chain_start(seen->chain, seen->sample->cpumode);
	     left-- && chain_next(&at);) {
		struct place place = place_at(&seen->task.space, at.cpumode, at.address,
					      at.is_return_address, NULL);
		size_t count = place_frames(&place, details, frames);
		for (size_t i = 0; i < count; i++)
			pickle_in(out, DICT)
				put_frame(out, &place, &frames[i]);
	}
	pickle_close(out, PICKLE_LIST);
}

static const char *build_id_of(struct python_values *values, const struct binary *binary)
{
	struct map_entry *known = map_ensure(&values->build_ids, (uintptr_t)binary);

	if (known && !known->pointer) {
		struct text *hex = emptied_scratch(values);
		for (size_t i = 0; i < binary->build_id.size; i++)
			text_printf(hex, "%02x", binary->build_id.bytes[i]);
		known->pointer = arena_strdup(&values->arena, text_string(hex));
	}
	return known ? known->pointer : NULL;
}

struct place_keys {
	const char *dso, *build_id, *map_start, *map_end, *symbol, *offset;
};

#define PLACE_KEYS(prefix)                                                             \
	(&(struct place_keys){ prefix "dso", prefix "dso_bid", prefix "dso_map_start", \
			       prefix "dso_map_end", prefix "symbol", prefix "symoff" })

static void put_place(struct python_values *values, const struct place_keys *keys,
		      const struct space *space, unsigned cpumode, uint64_t address)
{
	const struct mapping *mapping;
	struct place place = place_at(space, cpumode, address, false, &mapping);
	struct place_frame holder = place_holder(&place);
	struct pickle *out = values->out;

	if (place.binary && mapping) {
		pickle_member(out, keys->dso, name, place.binary->path);
		pickle_member(out, keys->build_id, name, build_id_of(values, place.binary));
		pickle_member(out, keys->map_start, unsigned, mapping->start);
		pickle_member(out, keys->map_end, unsigned, mapping->end);
	}
	if (holder.function) {
		pickle_member(out, keys->symbol, name, holder.function);
		pickle_member(out, keys->offset, unsigned, holder.distance);
	}
}

static void put_counters(struct pickle *out, const struct sample *sample)
{
	uint64_t format = sample->event->attr.read_format;

	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		pickle_member(out, "time_enabled", unsigned, sample->read.time_enabled);
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		pickle_member(out, "time_running", unsigned, sample->read.time_running);
	pickle_name(out, "values");
	pickle_open(out);
	for (unsigned i = 0; i < max(sample->read.count, 1u); i++) {
		struct sample_counter counter = {};
		if (sample->read.count)
			counter = sample_read_counter(&sample->read, format, i);
		pickle_in(out, TUPLE) {
			pickle_unsigned(out, counter.id);
			pickle_unsigned(out, counter.value);
			pickle_unsigned(out, counter.lost);
		}
	}
	pickle_close(out, PICKLE_LIST);
}

static void put_numbers(struct python_values *values, const struct observation *seen)
{
	const struct sample *sample = seen->sample;
	const struct perf_event_attr *attr = &sample->event->attr;
	uint64_t source = attr->sample_type & PERF_SAMPLE_DATA_SRC ? sample->data_src :
								     NO_DATA_SOURCE;
	struct pickle *out = values->out;

	pickle_member(out, "pid", signed, sample->pid);
	pickle_member(out, "tid", signed, sample->tid);
	pickle_member(out, "cpu", unsigned, (uint32_t)sample->cpu);
	pickle_member(out, "ip", unsigned, sample->ip);
	pickle_member(out, "time", unsigned, sample->time);
	pickle_member(out, "period", unsigned, sample->period);
	pickle_member(out, "phys_addr", unsigned, sample->phys_addr);
	pickle_member(out, "addr", unsigned, sample->addr);
	put_counters(out, sample);
	pickle_member(out, "weight", unsigned, sample->weight);
	pickle_member(out, "transaction", unsigned, sample->transaction);
	pickle_member(out, "datasrc", unsigned, source);
	data_source_print(emptied_scratch(values), source);
	put_scratch(values, "datasrc_decode");
	pickle_member(out, "cpumode", unsigned, sample->cpumode);
	if (is_page_fault(attr) && attr->sample_type & PERF_SAMPLE_ADDR) {
		pickle_member(out, "addr_correlates_sym", bool, true);
		put_place(values, PLACE_KEYS("addr_"), &seen->task.space, ANY_CPUMODE,
			  sample->addr);
	}
}

static const char *binary_path_at(const struct space *space, uint64_t address)
{
	const struct binary *binary = place_at(space, ANY_CPUMODE, address, false, NULL).binary;
	return binary ? binary->path : "[unknown]";
}

static void put_branch(struct pickle *out, const struct space *space, struct branch branch)
{
	pickle_member(out, "from", unsigned, branch.from);
	pickle_member(out, "to", unsigned, branch.to);
	pickle_member(out, "mispred", bool, branch.mispredicted);
	pickle_member(out, "predicted", bool, branch.predicted);
	pickle_member(out, "in_tx", bool, branch.in_transaction);
	pickle_member(out, "abort", bool, branch.aborted);
	pickle_member(out, "cycles", unsigned, branch.cycles);
	pickle_member(out, "from_dsoname", name, binary_path_at(space, branch.from));
	pickle_member(out, "to_dsoname", name, binary_path_at(space, branch.to));
}

static void put_branch_end(struct python_values *values, const char *key, const struct space *space,
			   uint64_t address)
{
	struct place_frame holder = holder_at(space, ANY_CPUMODE, address);
	struct text *text = emptied_scratch(values);

	text_add(text, holder.function ?: "[unknown]");
	if (holder.function) {
		text_add(text, "+0x");
		text_hex(text, holder.distance, 0);
	}
	put_scratch(values, key);
}

static void put_named_branch(struct python_values *values, const struct space *space,
			     struct branch branch)
{
	struct pickle *out = values->out;

	put_branch_end(values, "from", space, branch.from);
	put_branch_end(values, "to", space, branch.to);
	pickle_member(out, "pred", name, branch.mispredicted ? "M" : branch.predicted ? "P" : "-");
	pickle_member(out, "in_tx", name, branch.in_transaction ? "X" : "-");
	pickle_member(out, "abort", name, branch.aborted ? "A" : "-");
}

static void put_branches(struct python_values *values, const struct observation *seen)
{
	const struct sample *sample = seen->sample;
	struct pickle *out = values->out;

	pickle_name(out, "brstack");
	pickle_in(out, LIST)
		for (uint32_t i = 0; i < sample->branch_count; i++)
			pickle_in(out, DICT)
				put_branch(out, &seen->task.space, sample->branches[i]);
	pickle_name(out, "brstacksym");
	pickle_in(out, LIST)
		for (uint32_t i = 0; i < sample->branch_count; i++)
			pickle_in(out, DICT)
				put_named_branch(values, &seen->task.space, sample->branches[i]);
}

void python_sample(struct python_values *values, const struct observation *seen)
{
	const struct sample *sample = seen->sample;
	const struct perf_event_attr *attr = &sample->event->attr;
	const struct arch *arch = machine_arch(values->source->machine);
	struct pickle *out = values->out;

	pickle_open(out);
	pickle_member(out, "ev_name", name, sample->event->name);
	pickle_member(out, "attr", bytes, attr, sizeof(*attr));
	pickle_name(out, "sample");
	pickle_in(out, DICT)
		put_numbers(values, seen);
	pickle_member(out, "raw_buf", bytes, sample->raw, sample->raw_size);
	pickle_member(out, "comm", name, seen->task.comm);
	put_place(values, PLACE_KEYS(""), &seen->task.space, sample->cpumode, sample->ip);
	pickle_name(out, "callchain");
	python_chain(values, seen);
	put_branches(values, seen);
	registers_print(emptied_scratch(values), arch, &sample->intr_regs);
	put_scratch(values, "iregs");
	registers_print(emptied_scratch(values), arch, &sample->user_regs);
	put_scratch(values, "uregs");
	pickle_close(out, PICKLE_DICT);
}

#include "view/script/extras.h"

#include "base/escape.h"
#include "perfdata/data_source.h"
#include "view/dump/record_text.h"
#include "view/script/fields.h"

bool is_page_fault(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
						    attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
						    attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static void print_data_source(struct extras *extras, uint64_t source)
{
	struct text *text = &extras->data_source_text;
	if (!text->length || source != extras->data_source) {
		extras->data_source = source;
		size_t widest = text->length;
		text->length = 0;
		text_hex(text, source, 16);
		text_char(text, ' ');
		data_source_print(text, source);
		text_repeat(text, ' ', (ptrdiff_t)(widest - text->length));
	}
	text_bytes(extras->out, text->data, text->length);
}

void extras_print_before(struct extras *extras, const struct observation *seen, uint32_t fields)
{
	const struct sample *sample = seen->sample;
	struct text *out = extras->out;
	if (fields & SHOW_ADDR) {
		text_hex(out, sample->addr, 16);
		struct place_style style = { fields & ~SHOW_SOURCE_LINE, PLACE_INLINE,
					     ANY_CPUMODE };
		if (is_page_fault(&sample->event->attr))
			place_print(out, extras->places, &seen->task.space, sample->addr, style);
	}
	if (fields & SHOW_DATA_SRC)
		print_data_source(extras, sample->data_src);
	if (fields & SHOW_WEIGHT)
		text_unsigned(out, sample->weight, 16);
	if (fields & SHOW_INSTRUCTION_LATENCY)
		text_unsigned(out, sample->instruction_latency, 16);
}

void registers_print(struct text *out, const struct arch *arch, const struct sample_regs *regs)
{
	const unaligned_u64 *value = regs->values;

	for (uint64_t left = regs->mask; left; left &= left - 1) {
		text_padded(out, arch_register_name(arch, __builtin_ctzll(left)) ?: "unknown", 5);
		text_add(out, ":0x");
		text_hex(out, *value++, 0);
		text_char(out, ' ');
	}
}

static void print_registers(struct extras *extras, const struct sample_regs *regs)
{
	if (!regs->mask)
		return;
	text_add(extras->out, " ABI:");
	text_unsigned(extras->out, regs->abi, 0);
	text_char(extras->out, ' ');
	registers_print(extras->out, machine_arch(extras->machine), regs);
}

static void print_branches(struct extras *extras, const struct observation *seen, uint32_t fields)
{
	struct text *out = extras->out;
	const struct sample *sample = seen->sample;
	enum place_form form = fields & SHOW_BRANCHES	    ? PLACE_BRANCH :
			       fields & SHOW_BRANCH_SYMBOLS ? PLACE_BRANCH_SYMBOL :
							      PLACE_BRANCH_OFFSET;
	struct place_style style = { fields & (SHOW_DSO | SHOW_DSO_OFFSET), form, ANY_CPUMODE };
	for (uint32_t i = 0; i < sample->branch_count; i++) {
		struct branch branch = sample->branches[i];
		char flags[] = "/-/-/-/";
		if (branch.mispredicted || branch.predicted)
			flags[1] = branch.mispredicted ? 'M' : 'P';
		flags[3] = branch.in_transaction ? 'X' : '-';
		flags[5] = branch.aborted ? 'A' : '-';
		if (form != PLACE_BRANCH_SYMBOL)
			text_char(out, ' ');
		place_print(out, extras->places, &seen->task.space, branch.from, style);
		text_char(out, '/');
		place_print(out, extras->places, &seen->task.space, branch.to, style);
		text_bytes(out, flags, sizeof(flags) - 1);
		text_unsigned(out, branch.cycles, 0);
		text_char(out, '/');
		text_add(out, branch_type_name(branch));
		text_char(out, ' ');
	}
}

void extras_print_after(struct extras *extras, const struct observation *seen, uint32_t fields)
{
	const struct sample *sample = seen->sample;
	struct text *out = extras->out;
	if (fields & SHOW_INTR_REGS)
		print_registers(extras, &sample->intr_regs);
	if (fields & SHOW_USER_REGS)
		print_registers(extras, &sample->user_regs);
	if (fields & (SHOW_BRANCHES | SHOW_BRANCH_SYMBOLS | SHOW_BRANCH_OFFSETS))
		print_branches(extras, seen, fields);
	if (fields & (SHOW_INSTRUCTION | SHOW_INSTRUCTION_LENGTH))
		place_print(out, extras->places, &seen->task.space, sample->ip,
			    (struct place_style){ fields, PLACE_INSTRUCTION, sample->cpumode });
	if (fields & SHOW_PHYS_ADDR)
		text_hex(out, sample->phys_addr, 16);
	if (fields & SHOW_DATA_PAGE_SIZE) {
		text_char(out, ' ');
		print_page_size(out, sample->data_page_size);
	}
	if (fields & SHOW_CODE_PAGE_SIZE) {
		text_char(out, ' ');
		print_page_size(out, sample->code_page_size);
	}
	if (fields & SHOW_CGROUP) {
		text_char(out, ' ');
		text_name(out, machine_cgroup(extras->machine, sample->cgroup) ?: "unknown");
	}
}

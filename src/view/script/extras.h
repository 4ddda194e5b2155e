// The fields of `script` that few recordings have: registers, branches and memory accesses.
#pragma once

#include "source/consumer.h"
#include "view/script/places.h"

struct extras {
	struct text *out;
	struct places *places;
	struct machine *machine;
	uint64_t data_source;	      // The last one,
	struct text data_source_text; // padded to the widest so far. The owner frees it.
};

/** Those of the SHOW_* @fields that come before the sample's place, and those after it. */
void extras_print_before(struct extras *extras, const struct observation *seen, uint32_t fields);
void extras_print_after(struct extras *extras, const struct observation *seen, uint32_t fields);

/** Then a sample's data address may have a symbol. */
bool is_page_fault(const struct perf_event_attr *attr);
/** "   AX:0x4    BX:0x0 " */
void registers_print(struct text *out, const struct arch *arch, const struct sample_regs *regs);

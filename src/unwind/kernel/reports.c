#include "unwind/kernel/reports.h"

#include "arch/arch.h"
#include "binary/binary.h"
#include "process/ranges.h"
#include "unwind/kernel/abi.h"

// In place of a page that could not be read. No code is there, where 0 would pass for a root.
#define UNREAD_BYTE 0xa5

struct pieced_stack {
	VEC(uint8_t) bytes;
	uint64_t start;
	int32_t tid;
};

void reports_deinit(struct reports *reports)
{
	vec_for_each(stack, &reports->by_cpu)
		vec_deinit(&stack->bytes);
	vec_deinit(&reports->by_cpu);
}

static size_t bytes_of_words(const struct walk_report *report)
{
	return report->size - REPORT_HEAD_SIZE;
}

static struct error *add_piece(struct pieced_stack *stack, const struct walk_report *piece,
			       int32_t tid)
{
	uint64_t start = piece->stack_pointer, size = bytes_of_words(piece);

	if (stack->tid != tid || stack->start + stack->bytes.count != start)
		*stack = (struct pieced_stack){ { stack->bytes.items, 0, stack->bytes.capacity },
						start,
						tid };
	TRY(vec_append(&stack->bytes, piece->words, size));
	for (uint64_t unread = piece->proof; unread; unread &= unread - 1) {
		uint64_t page = (start / PIECE_PAGE + __builtin_ctzll(unread)) * PIECE_PAGE;
		uint64_t from = max(page, start), to = min(page + PIECE_PAGE, start + size);
		if (from < to)
			memset(stack->bytes.items + (from - stack->start), UNREAD_BYTE, to - from);
	}
	return NULL;
}

/** False if its first pieces have been overwritten. */
static bool take_pieces(struct pieced_stack *stack, const struct walk_report *report,
			struct sample *sample)
{
	bool is_whole = stack->tid == sample->tid && stack->start == report->stack_pointer;

	sample->user_regs = (struct sample_regs){ PERF_SAMPLE_REGS_ABI_64, arch_host()->unwind_mask,
						  sample->callchain + report->chain_length };
	sample->user_stack = stack->bytes.items;
	sample->user_stack_size = stack->bytes.count & ~UINT64_C(7);
	sample->user_stack_capacity = LARGEST_OWN_COPY + 1;
	stack->tid = -1;
	return is_whole;
}

struct error *reports_restore(struct reports *reports, const struct header *header,
			      struct sample *sample)
{
	const struct walk_report *report = container_of(sample->raw, const struct walk_report,
							mark);

	sample->event = NULL;
	sample->raw = NULL;
	sample->raw_size = 0;
	sample->callchain = (const uint64_t *)report->words;
	sample->callchain_length = report->chain_length;
	if (likely(report->kind == REPORT_WALKED)) {
		sample->walk = report;
		sample->user_regs =
			(struct sample_regs){ PERF_SAMPLE_REGS_ABI_64,
					      UINT64_C(1) << arch_host()->sp_bit,
					      (const uint64_t *)&report->stack_pointer };
		reports->walked++;
	} else {
		if (report->cpu >= reports->by_cpu.count)
			TRY(vec_resize(&reports->by_cpu, report->cpu + 1));
		struct pieced_stack *stack = &reports->by_cpu.items[report->cpu];
		if (report->kind == REPORT_PIECE)
			return add_piece(stack, report, sample->tid);
		if (!take_pieces(stack, report, sample))
			return NULL;
	}

	const struct recorded_event *event = sample->event = header->events.items[report->event];
	sample->id = event->ids.items[0];
	sample->period = event->attr.sample_type & PERF_SAMPLE_PERIOD ? report->period :
									event->attr.sample_period;
	return NULL;
}

/** The part of a mapping that the last frame was in. */
struct proved_range {
	uint64_t start, size, proof;
};

static struct proved_range prove(const struct space *space, uint64_t address)
{
	const struct mapped_range *range = ranges_next(space->user, address);

	if (!range || range->start > address || range->mapping->jit)
		return (struct proved_range){};
	const struct mapping *mapping = range->mapping;
	return (struct proved_range){ range->start, range->end - range->start,
				      proof_of_span(mapping->binary->id,
						    mapping->start - mapping->binary_offset) };
}

bool report_add_frames(const struct walk_report *report, const struct space *space,
		       struct walked_frames *frames)
{
	const __u64 *word = report->words + report->chain_length,
		    *end = report->words + bytes_of_words(report) / sizeof(*word);
	uint64_t *entries = frames->entries, *stack_pointers = frames->stack_pointers;
	uint64_t stack_pointer = report->stack_pointer, proof = 0;
	uint32_t length = frames->length, after_leaf = length + 2;
	struct proved_range range = {};

	while (word < end && length + 2 <= frames->room) {
		uint64_t frame = *word++, rise = frame >> FRAME_RISE_SHIFT;
		uint64_t pc = frame % FRAME_IS_EXACT, within = pc - 1;
		stack_pointer = likely(rise != FRAME_HAS_MOVED) ? stack_pointer + rise * 8 :
								  *word++;
		if (unlikely(frame & FRAME_IS_EXACT)) {
			stack_pointers[length] = 0;
			entries[length++] = PERF_CONTEXT_USER;
			within = pc;
		}
		stack_pointers[length] = stack_pointer;
		entries[length++] = pc;
		if (unlikely(within - range.start >= range.size))
			range = prove(space, within);
		proof += range.proof;
	}
	frames->length = proof == report->proof ? length : min(length, after_leaf);
	return proof == report->proof;
}

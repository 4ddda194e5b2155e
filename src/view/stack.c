#include "view/stack.h"

const char *function_at(struct binary *binary, uint64_t offset, uint64_t *distance)
{
	const struct symbol *symbol = binary ? binary_symbol(binary, offset) : NULL;
	if (!symbol)
		return NULL;
	*distance = offset - symbol->start;
	return binary_symbol_name(binary, symbol);
}

bool stack_walk_next(struct stack_walk *walk, struct named_frame *named)
{
	if (walk->next == walk->stack->count)
		return false;
	const struct placed_frame *frame = &walk->stack->items[walk->next];
	uint64_t offset = frame->offset - frame->is_return_address;
	if (!walk->has_inlines) {
		walk->inline_count = frame->binary ?
					     binary_inlines(frame->binary, offset, walk->inlines) :
					     0;
		walk->next_inline = 0;
	}
	walk->has_inlines = walk->next_inline < walk->inline_count;
	*named = (struct named_frame){
		.path = frame->binary ? frame->binary->path : NULL,
		.address = frame->address,
		.is_inlined = walk->has_inlines,
		.is_kernel = frame->binary && binary_is_kernel(frame->binary),
	};
	if (named->is_inlined) {
		named->function = walk->inlines[walk->next_inline++].function;
		return true;
	}
	named->function = frame->address == TRUNCATED_ADDRESS ?
				  TRUNCATED_NAME :
				  function_at(frame->binary, offset, &named->distance);
	if (named->function && frame->binary)
		named->distance += frame->is_return_address;
	walk->next++;
	return true;
}

// Text that fails leaves the list as it was, and text that passes gives whole events.
#include "event/event.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(event_list) struct event_list list = {};
	const char *text = arena_copy(&list.arena, data, size);
	if (!text)
		return 0;
	SCOPED(error) struct error *err = event_list_parse(&list, text);
	if (!err == !list.count)
		abort();
	for (size_t at = 0; at < list.count; at++) {
		error_destroy(event_restrict_to_user(&list, &list.items[at]));
		if (!*list.items[at].name || !list.items[at].unit ||
		    event_leader(&list, at) + event_group_size(&list, at) <= at)
			abort();
	}
	return 0;
}

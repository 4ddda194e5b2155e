// Where the running kernel keeps the members of its structures, from its BTF.
#pragma once

#include <stddef.h>

struct kernel_member_name {
	const char *structure, *member;
};

/** Each offset is in bytes, or -1 if it is unknown. It looks into members that have no name. */
void kernel_layout_find(const struct kernel_member_name *names, size_t count, long *offsets);

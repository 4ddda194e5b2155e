#include "view/processes/tasks.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/escape.h"
#include "process/ranges.h"

enum { MAPPING_INDENT = 32, DEEPEST_INDENT = 200 };

static void print_range(const struct mapped_range *range, struct text *out)
{
	const struct mapping *mapping = range->mapping;

	text_printf(out, "%" PRIx64 "-%" PRIx64 " %c%c%c%c %08" PRIx64 " %" PRIu64 " ",
		    range->start, range->end, mapping->prot & PROT_READ ? 'r' : '-',
		    mapping->prot & PROT_WRITE ? 'w' : '-', mapping->prot & PROT_EXEC ? 'x' : '-',
		    mapping->is_shared ? 's' : 'p',
		    mapping->offset + (range->start - mapping->start), mapping->inode);
	text_name(out, mapping->path);
	text_char(out, '\n');
}

void tasks_print(const struct task_tree *tree, bool with_mappings, struct text *out)
{
	text_add(out, "#      pid      tid     ppid  comm\n");
	vec_for_each(position, &tree->order) {
		const struct known_task *task = &tree->tasks.items[*position];
		int indent = (int)min(task->depth, (uint32_t)DEEPEST_INDENT);

		text_printf(out, "  %8d %8d %8d |%*s", task->pid, task->tid, task->parent_tid,
			    indent, "");
		text_name(out, task->comm);
		text_char(out, '\n');
		ranges_for_each(range,
				with_mappings ? tree->tasks.items[task->leader].mappings : NULL) {
			text_repeat(out, ' ', MAPPING_INDENT + indent);
			print_range(range, out);
		}
	}
}

// `report --tasks` and `--mmaps`, in perf's layout.
#pragma once

#include "analysis/tasks/tasks.h"
#include "base/text.h"

void tasks_print(const struct task_tree *tree, bool with_mappings, struct text *out);

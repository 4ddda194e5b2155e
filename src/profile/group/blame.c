#include "profile/group/blame.h"

#include "base/containers/map.h"
#include "base/file.h"
#include "source/wait.h"

static bool enters_interrupt(const char *function)
{
	static const char *const entries[] = {
		"asm_common_interrupt",
		"common_interrupt",
		"asm_sysvec_",
		"sysvec_",
		"do_IRQ",
		"irq_exit",
		"__irq_exit",
		"handle_irq_event",
		"el0_interrupt",
		"el1_interrupt",
		"gic_handle_irq",
	};

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (starts_with(function, entries[i]))
			return true;
	return false;
}

static bool is_own_work(void *context, const struct profile *profile,
			const struct profile_tally *tally)
{
	struct profile_stack stack = profile_stack_of(profile, tally);

	if (tally->off_cpu &&
	    wait_reason_by_name(profile_label(profile, tally, LABEL_WAIT)) == WAIT_CPU)
		return false;
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct profile_function *function = profile_function_of(profile,
									      stack.frames[i]);
		if (function->level == LEVEL_KERNEL && enters_interrupt(function->name))
			return false;
	}
	return true;
}

const struct profile_filter own_work_filter = { is_own_work };

/** Returns a hash of their names. */
static uint64_t find_callers(const struct profile *profile, const struct profile_tally *tally,
			     struct blame *blame)
{
	struct profile_stack stack = profile_stack_of(profile, tally);
	uint64_t hash = 0;

	blame->caller_count = 0;
	for (uint32_t i = 1; i < stack.depth && blame->caller_count < BLAMED_CALLERS; i++) {
		const struct profile_function *caller = profile_function_of(profile,
									    stack.frames[i]);
		if (caller->level != LEVEL_USER || !caller->resolved ||
		    !strcmp(caller->name, blame->function))
			continue;
		blame->callers[blame->caller_count++] = caller->name;
		hash = hash_bytes(caller->name, strlen(caller->name), hash);
		if (!strcmp(caller->name, "main"))
			break;
	}
	return hash;
}

static bool is_in(const struct table *table, const struct profile_tally *tally,
		  const char *function)
{
	return tally->event == table->grouping.events[0] &&
	       !strcmp(profile_function_of(table->profile, tally->leaf)->name, function) &&
	       profile_filter_keeps(&table->grouping.filter, table->profile, tally);
}

struct error *match_blame(const struct table tables[2], const struct match *match,
			  struct blame *blame)
{
	const struct profile *named = match->table->profile;
	const struct table *heavier = &tables[match_change(tables, match, false).amount > 0];
	SCOPED(map) struct map surplus = {}; // By callers.
	int64_t most = 0;

	*blame = (struct blame){ profile_function_of(named, match->row->frame)->name,
				 profile_module_of(named, match->row->frame)->name };
	struct blame each = *blame;
	for (const struct table *table = tables; table < tables + 2; table++) {
		vec_for_each(tally, &table->profile->tallies) {
			if (!is_in(table, tally, blame->function))
				continue;
			struct map_entry *entry =
				map_ensure(&surplus, find_callers(table->profile, tally, &each));
			TRY(check_memory(entry));
			entry->value += table == heavier ? tally->weight.period :
							   -tally->weight.period;
		}
	}
	vec_for_each(tally, &heavier->profile->tallies) {
		if (!is_in(heavier, tally, blame->function))
			continue;
		int64_t amount = (int64_t)map_find(&surplus,
						   find_callers(heavier->profile, tally, &each))
					 ->value;
		if (amount > most) {
			most = amount;
			*blame = each;
		}
	}
	return NULL;
}

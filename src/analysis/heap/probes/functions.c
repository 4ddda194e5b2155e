#include "analysis/heap/probes/functions.h"

#include <stdio.h>

#include "base/containers/map.h"
#include "base/file.h"
#include "probe/install/install.h"
#include "probe/sites/linkage.h"

#define CALLEES_MAX 64

const char *const heap_tracepoint_names[] = {
	"first", "second", "third", "product", "call", "frame"
};
const char *const heap_field_names[] = { "what",   "sp",    "result", "first",
					 "second", "third", "fourth" };

// What jemalloc, mimalloc and tcmalloc put before a name, when they do not replace the C library's.
static const char *const prefixes[] = { "", "je_", "_rjem_", "mi_", "tc_" };

static const struct allocator_function functions[] = {
	{ "malloc" },
	{ "valloc" },
	{ "pvalloc" },
	{ "mallocx" },
	{ "mi_zalloc" },
	{ "mi_malloc_aligned" },
	{ "mi_zalloc_aligned" },
	{ "calloc", .size = SIZED_BY_PRODUCT },
	{ "memalign", .size = SIZED_BY_SECOND },
	{ "aligned_alloc", .size = SIZED_BY_SECOND },
	{ "posix_memalign", SHAPE_ALLOCATE_INTO, SIZED_BY_THIRD },
	{ "realloc", SHAPE_REALLOCATE, SIZED_BY_SECOND },
	{ "rallocx", SHAPE_REALLOCATE, SIZED_BY_SECOND },
	{ "mi_realloc_aligned", SHAPE_REALLOCATE, SIZED_BY_SECOND },
	{ "free", SHAPE_FREE },
	{ "dallocx", SHAPE_FREE },
	{ "sdallocx", SHAPE_FREE },
	{ "mmap", SHAPE_MMAP, SIZED_BY_SECOND },
	{ "mprotect", SHAPE_MPROTECT, SIZED_BY_SECOND },
	{ "mremap", SHAPE_MREMAP, SIZED_BY_THIRD },
	{ "munmap", SHAPE_MUNMAP },
	// Any form of C++'s operators, by the start of its mangled name.
	{ "_Znwm" },
	{ "_Znam" },
	{ "_ZdlPv", SHAPE_FREE },
	{ "_ZdaPv", SHAPE_FREE },
};

const struct allocator_function *allocator_function(uint64_t number)
{
	return number < ARRAY_SIZE(functions) ? &functions[number] : NULL;
}

/** A program's placement forms have further arguments of other types. */
static bool is_operator(const char *name, const char *start)
{
	static const char *const parts[] = { "m", "St11align_val_t", "RKSt9nothrow_t" };

	if (!starts_with(name, start))
		return false;
	name += strlen(start);
	for (size_t i = strchr(start, 'm') ? 1 : 0; i < ARRAY_SIZE(parts); i++)
		name += starts_with(name, parts[i]) ? strlen(parts[i]) : 0;
	return !*name;
}

static bool is_named(const char *name, const char *function)
{
	if (starts_with(function, "_Z"))
		return is_operator(name, function);
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(name, prefixes[i]) && !strcmp(name + strlen(prefixes[i]), function))
			return true;
	return false;
}

bool is_malloc(const char *name)
{
	return is_named(name, "malloc");
}

bool has_malloc(const struct probe_target *target)
{
	vec_for_each(symbol, &target->symbols)
		if (symbol->is_function && is_malloc(symbol->name))
			return true;
	return false;
}

enum { CLAIM_ENTRY, CLAIM_BODY, CLAIM_EXIT = CLAIM_BODY + HEAP_TRACEPOINTS };

struct allocator_plan {
	struct temporary_events *temporary;
	unsigned *used;
	struct map done; // By code: a bit for each claim.
	unsigned callees;
};

static struct error *add_site(struct allocator_plan *plan, struct callee code,
			      enum heap_tracepoint tracepoint, unsigned what)
{
	const struct probe_machine *machine = code.target->machine;
	struct dynamic_event event = { DYNAMIC_UPROBE, .name = heap_tracepoint_names[tracepoint] };
	SCOPED(text) struct text arguments = {};

	text_printf(&arguments, "what=\\%u:u32 sp=%%sp result=%s", what,
		    probe_register(machine, machine->result));
	for (int field = HEAP_ARGUMENTS; field < HEAP_FIELDS; field++)
		text_printf(&arguments, " %s=%s", heap_field_names[field],
			    probe_register(machine,
					   machine->integer_arguments[field - HEAP_ARGUMENTS]));
	TRY(text_flush(&arguments));
	event.arguments = text_string(&arguments);
	TRY(probe_place(code.target, code.address, 0, &event.place));
	*plan->used |= 1u << tracepoint;
	return temporary_events_add(plan->temporary, &event);
}

/** *@is_first tells whether it is the first time for this @purpose. */
static struct error *claim(struct allocator_plan *plan, struct callee code, unsigned purpose,
			   bool *is_first)
{
	struct map_entry *entry = map_ensure(&plan->done,
					     hash_pair((uintptr_t)code.target, code.address));

	TRY(check_memory(entry));
	*is_first = !(entry->value >> purpose & 1);
	entry->value |= 1u << purpose;
	return NULL;
}

static struct error *watch_exits(struct allocator_plan *plan, struct callee code,
				 enum heap_tracepoint tracepoint)
{
	SCOPED(vec) struct function_exits exits = {};
	bool is_first;

	TRY(claim(plan, code, CLAIM_BODY + tracepoint, &is_first));
	if (is_first)
		TRY(find_exits(code.target, code.address, 0, &exits));
	vec_for_each(exit, &exits) {
		SCOPED(vec) struct callees callees = {};
		struct callee site = { code.target, exit->address };

		TRY(claim(plan, site, CLAIM_EXIT + tracepoint,
			  &is_first)); // Functions may share code.
		if (!is_first)
			continue;
		if (exit->kind == EXIT_TAIL_CALL && plan->callees++ < CALLEES_MAX)
			TRY(find_callees(code.target, exit, &callees));
		vec_for_each(callee, &callees)
			TRY(watch_exits(plan, *callee, tracepoint));
		if (exit->kind == EXIT_RETURN)
			TRY(add_site(plan, site, tracepoint, WHAT_RETURNS));
		else if (exit->kind == EXIT_TAIL_CALL && !callees.count && !exit->fallthrough)
			TRY(add_site(plan, site, AT_CALL_OR_RETURN, WHAT_LEAVES));
	}
	return NULL;
}

static struct error *probe_function(struct allocator_plan *plan, struct callee code,
				    unsigned number)
{
	const struct allocator_function *function = &functions[number];
	struct callee entry = { code.target, call_entry(code.target, code.address) };
	bool is_first;

	TRY(claim(plan, code, CLAIM_ENTRY, &is_first));
	if (!is_first)
		return NULL;
	TRY(add_site(plan, entry, AT_CALL_OR_RETURN, number));
	if (function->shape >= SHAPE_FREE)
		return NULL;
	TRY(add_site(plan, entry, function->size, number));
	plan->callees = 0;
	return watch_exits(plan, code,
			   function->shape == SHAPE_ALLOCATE_INTO ? AT_RETURN_WITH_FRAME :
								    AT_CALL_OR_RETURN);
}

static struct error *probe_functions(struct allocator_plan *plan, struct probe_target *target)
{
	vec_for_each(symbol, &target->symbols)
		for (unsigned number = 0;
		     symbol->is_function && !symbol->is_ifunc && number < ARRAY_SIZE(functions);
		     number++)
			if (is_named(symbol->name, functions[number].name))
				TRY(error_wrap(
					probe_function(plan,
						       (struct callee){ target, symbol->address },
						       number),
					"cannot probe %s in %s", symbol->name, target->name));
	return NULL;
}

struct error *allocator_probes_add(struct probe_target *target, struct temporary_events *temporary,
				   unsigned *used)
{
	struct allocator_plan plan = { temporary, used };

	if (!target->machine)
		return error_new(ERROR_UNSUPPORTED,
				 "an allocator can be probed on x86-64 and arm64 only");
	TRY(check_installable(&(struct probe_event){ .target = target }));

	struct error *err = probe_functions(&plan, target);
	map_deinit(&plan.done);
	return err;
}

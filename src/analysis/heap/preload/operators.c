// C++'s new and delete. Those of jemalloc and its like never call malloc(), so they are wrapped.
//
// The standard library's only call malloc() and free(), and may not be loaded yet, or in a scope
// that this library cannot see. So they are passed by, until one is needed to throw. But if the
// program has replaced an operator, the standard library's other forms must get to call that.

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/heap/preload/preload.h"

// clang-format off
// An operator's mangled name, whether its second argument is an alignment, and whether it throws.
#define FOR_EACH_NEW(X)						\
	X(_Znwm, false, true)					\
	X(_Znam, false, true)					\
	X(_ZnwmRKSt9nothrow_t, false, false)			\
	X(_ZnamRKSt9nothrow_t, false, false)			\
	X(_ZnwmSt11align_val_t, true, true)			\
	X(_ZnamSt11align_val_t, true, true)			\
	X(_ZnwmSt11align_val_tRKSt9nothrow_t, true, false)	\
	X(_ZnamSt11align_val_tRKSt9nothrow_t, true, false)

#define FOR_EACH_DELETE(X)					\
	X(_ZdlPv) X(_ZdaPv)					\
	X(_ZdlPvm) X(_ZdaPvm)					\
	X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t)		\
	X(_ZdlPvSt11align_val_t) X(_ZdaPvSt11align_val_t)	\
	X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t)	\
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t)			\
	X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
// clang-format on

// No operator has more than three arguments, and all are words. Spare ones do no harm.
typedef void *new_operator(size_t size, size_t second, size_t third);
typedef void delete_operator(void *block, size_t second, size_t third);

#define OPERATOR_NUMBER(name, ...) NUMBER##name,
#define OPERATOR_NAME(name, ...) #name,
enum { FOR_EACH_NEW(OPERATOR_NUMBER) FOR_EACH_DELETE(OPERATOR_NUMBER) OPERATORS };
static const char *const names[] = { FOR_EACH_NEW(OPERATOR_NAME) FOR_EACH_DELETE(OPERATOR_NAME) };

#define OPERATOR_FORM(name, ...) { __VA_ARGS__ },
static const struct {
	bool is_aligned, throws;
} forms[] = { FOR_EACH_NEW(OPERATOR_FORM) };

static void *next_operators[OPERATORS]; // NULL for one that is passed by.
static bool counts_next_operators;	// They are the allocator's, and not clients of malloc().
static bool has_started;

static bool is_standard(const void *code)
{
	Dl_info info;

	return dladdr(code, &info) &&
	       (strstr(info.dli_fname, "/libstdc++.so") || strstr(info.dli_fname, "/libc++"));
}

void operators_start(void)
{
	if (has_started || !library_start())
		return;

	const void *next_new = look_up(RTLD_NEXT, names[NUMBER_Znwm]);
	bool are_plain = !next_new || (is_standard(next_new) && comes_first("malloc"));

	for (size_t i = 0; next_new && are_plain && i < OPERATORS; i++)
		are_plain = comes_first(names[i]);
	for (size_t i = 0; !are_plain && i < OPERATORS; i++)
		next_operators[i] = look_up(RTLD_NEXT, names[i]);
	counts_next_operators = is_within_allocator(next_new);
	has_started = true;
}

/** NULL unless the library is loaded, and it or one that it needs has the operator. */
static new_operator *operator_of(const char *path, int number)
{
	void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	void *found = library ? look_up(library, names[number]) : NULL;

	if (library)
		dlclose(library);
	return is_within_allocator(found) ? NULL : found;
}

/** Memory has run out: the real operator knows the new-handler, and how to throw. */
static OUT_OF_LINE void *fail(size_t size, size_t second, size_t third, int number,
			      const void *caller)
{
	new_operator *real = look_up(RTLD_NEXT, names[number]);
	Dl_info info;

	if (!real && dladdr(caller, &info))
		real = operator_of(info.dli_fname, number);
	real = real ?: operator_of("libstdc++.so.6", number) ?: operator_of("libc++.so.1", number);
	if (!real && forms[number].throws)
		abort();
	return real ? real(size, second, third) : NULL;
}

static void *allocate_plainly(size_t size, size_t alignment)
{
	void *block;

	if (alignment <= sizeof(void *))
		return next.malloc(size ?: 1);
	return next.posix_memalign(&block, alignment, size ?: 1) ? NULL : block;
}

static OUT_OF_LINE void *new_slowly(size_t size, size_t second, size_t third, int number,
				    struct call_origin origin)
{
	operators_start();

	new_operator *real = next_operators[number];
	void *block = real ? real(size, second, third) :
			     allocate_plainly(size, forms[number].is_aligned ? second : 1);

	if (!real && !block)
		return fail(size, second, third, number, origin.caller);
	return (real && !counts_next_operators) || passes_unseen(origin.site, size) ?
		       block :
		       note_block(block, size, origin);
}

static inline __attribute__((always_inline)) void *new_quickly(size_t size, size_t second,
							       size_t third, int number)
{
	new_operator *real = next_operators[number];

	if (real && (!counts_next_operators || passes_unseen(ORIGIN().site, size)))
		return real(size, second, third);
	if (real || unlikely(!has_started) || forms[number].is_aligned ||
	    !passes_unseen(ORIGIN().site, size))
		return new_slowly(size, second, third, number, ORIGIN());
	return next.malloc(size ?: 1) ?: fail(size, second, third, number, ORIGIN().caller);
}

#define DEFINE_NEW(name, ...)                                          \
	EXPORTED new_operator name;                                    \
	void *name(size_t size, size_t second, size_t third)           \
	{                                                              \
		return new_quickly(size, second, third, NUMBER##name); \
	}

static OUT_OF_LINE void delete_slowly(void *block, size_t second, size_t third, int number)
{
	operators_start();

	delete_operator *real = next_operators[number];
	if (!real || counts_next_operators)
		note_free(block);
	if (real)
		real(block, second, third);
	else
		next.free(block);
}

#define DEFINE_DELETE(name)                                                \
	EXPORTED delete_operator name;                                     \
	void name(void *block, size_t second, size_t third)                \
	{                                                                  \
		delete_operator *real = next_operators[NUMBER##name];      \
                                                                           \
		if (unlikely(!has_started) || may_be_tracked(block))       \
			delete_slowly(block, second, third, NUMBER##name); \
		else if (real)                                             \
			real(block, second, third);                        \
		else                                                       \
			next.free(block);                                  \
	}

// NOLINTBEGIN(bugprone-reserved-identifier)
FOR_EACH_NEW(DEFINE_NEW)
FOR_EACH_DELETE(DEFINE_DELETE)
// NOLINTEND(bugprone-reserved-identifier)

// The expression of a metric, in the language of perf's metric files.
#pragma once

#include "base/containers/arena.h"
#include "base/containers/vec.h"

#define FORMULA_DEPTH_LIMIT 200

/** What the names in an expression stand for. */
struct formula_scope {
	/** The expression of another metric, or NULL. */
	const char *(*definition)(void *context, const char *name);
	/** The value of #@name. */
	struct error *(*literal)(void *context, const char *name, double *value);
	/** On how many PMUs an event can be counted: 0 if on none. */
	unsigned (*sources)(void *context, const char *event);
	void *context;
};

/** A zeroed formula is empty. */
struct formula {
	struct string_vec events; // As event text; each once, and only those that the value needs.
	VEC(struct formula_step) steps; // Operands come before their operation.
	size_t result;
	struct arena arena;
};

MUST_CHECK struct error *formula_compile(const char *text, const struct formula_scope *scope,
					 struct formula *formula);
void formula_deinit(struct formula *formula);
DEFINE_SCOPED_VALUE(formula);

/** @counts has a value for each of .events. NaN goes in for an unknown one, and can come out. */
double formula_evaluate(struct formula *formula, const double *counts);

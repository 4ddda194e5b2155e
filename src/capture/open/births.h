// Tells at once of each task that some tasks, or their descendants, start and end.
#pragma once

#include "capture/target/target.h"

/** All are called on a thread of their own. A brief task's end may be told before its start. */
struct birth_calls {
	void (*started)(void *context, pid_t tid);
	void (*ended)(void *context, pid_t tid);
	void (*missed)(void *context); // Once, if some could not be told of.
	void *context;
};

struct births;

MUST_CHECK struct error *births_create(const struct task_vec *tasks,
				       const struct birth_calls *calls, struct births **ret);
/** No call comes after this. Accepts NULL. */
void births_destroy(struct births *births);
DEFINE_SCOPED(births);

// The python3 process that runs a script: see runner.py for its side.
//
// Messages flow to it through a pipe. While it is behind, it may ask about the place of a sample
// that it has been sent, so questions are answered whenever sonde waits for it.
#pragma once

#include <sys/types.h>

#include "base/containers/intern.h"
#include "binary/disassemble/disassemble.h"
#include "process/place.h"
#include "view/python/pickle.h"

struct python_child {
	pid_t pid; // 0 unless it is still to be waited for.
	int messages_fd, questions_fd;
	struct pickle out; // What is to be sent.
	struct interner places;
	struct disassembler *disassembler;
};

#define PYTHON_CHILD_NONE ((struct python_child){ .messages_fd = -1, .questions_fd = -1 })

/** Put the runner and the helper modules into the open dict of the first message. */
void python_child_add_modules(struct python_child *child);

/** @argv is the script's path and its arguments, NULL-terminated. */
MUST_CHECK struct error *python_child_start(struct python_child *child, char *const *argv);

/** These two return error_stop() if the process has stopped listening. */
MUST_CHECK struct error *python_child_send(struct python_child *child);
/** What the runner says once, after trace_begin(). */
MUST_CHECK struct error *python_child_greeting(struct python_child *child, struct text *greeting);

/** The number under which the script can ask about @place. */
MUST_CHECK struct error *python_child_place(struct python_child *child, const struct place *place,
					    uint32_t *id);

/** End the messages, and wait. *@status is as waitpid() gives it. */
MUST_CHECK struct error *python_child_finish(struct python_child *child, int *status);

void python_child_deinit(struct python_child *child);

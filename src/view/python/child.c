#include "view/python/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/embed.h"
#include "base/file.h"
#include "view/script/places.h"

enum { PIPE_SIZE = 1 << 20, GREETING_LIMIT = 64 << 20 };

EMBED_FILE(python_runner, "view/python/runner.py");
EMBED_FILE(python_core, "view/python/modules/Core.py");
EMBED_FILE(python_event_class, "view/python/modules/EventClass.py");
EMBED_FILE(python_util, "view/python/modules/Util.py");
EMBED_FILE(python_context, "view/python/modules/perf_trace_context.py");

// Nothing of the working directory may be imported in place of Python's own modules.
#define BOOTSTRAP                                                     \
	"import sys; sys.path[:] = filter(None, sys.path); "          \
	"import pickle; "                                             \
	"load = pickle.Unpickler(open(%d, 'rb')).load; "              \
	"setup = load(); "                                            \
	"runner = {'__name__': 'sonde_runner'}; "                     \
	"exec(compile(setup['runner'], '<sonde>', 'exec'), runner); " \
	"runner.pop('main')(setup, load, %d, %d)"

void python_child_add_modules(struct python_child *child)
{
	struct pickle *out = &child->out;

	pickle_member(out, "runner", string, python_runner);
	pickle_name(out, "modules");
	pickle_in(out, DICT) {
		pickle_member(out, "Core", string, python_core);
		pickle_member(out, "EventClass", string, python_event_class);
		pickle_member(out, "Util", string, python_util);
		pickle_member(out, "perf_trace_context", string, python_context);
	}
}

struct error *python_child_start(struct python_child *child, char *const *argv)
{
	SCOPED(vec) struct string_vec words = {};
	int messages[2], questions[2];
	char bootstrap[sizeof(BOOTSTRAP) + 32];

	if (pipe(messages))
		return error_os(errno, "cannot make a pipe");
	SCOPED(fd) int its_messages = messages[0];
	child->messages_fd = messages[1];
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, questions))
		return error_os(errno, "cannot make a pair of sockets");
	SCOPED(fd) int its_questions = questions[0];
	child->questions_fd = questions[1];
	fcntl(child->messages_fd, F_SETFD, FD_CLOEXEC);
	fcntl(child->questions_fd, F_SETFD, FD_CLOEXEC);
	fcntl(child->messages_fd, F_SETFL, O_NONBLOCK);
	fcntl(child->messages_fd, F_SETPIPE_SZ, PIPE_SIZE);

	snprintf(bootstrap, sizeof(bootstrap), BOOTSTRAP, its_messages, its_messages,
		 its_questions);
	TRY(vec_append(&words, ((const char *[]){ "python3", "-c", bootstrap }), 3));
	do
		TRY(vec_push(&words, *argv));
	while (*argv++);
	int failure = posix_spawnp(&child->pid, "python3", NULL, NULL, (char **)words.items,
				   environ);
	if (!failure)
		return NULL;
	child->pid = 0;
	return error_hint(error_os(failure, "cannot run python3"),
			  "scripts need Python 3.8 or later on the PATH");
}

struct error *python_child_place(struct python_child *child, const struct place *place,
				 uint32_t *id)
{
	uint64_t key[] = { (uintptr_t)place->binary, place->binary ? place->offset : 0 };
	return intern_bytes(&child->places, key, sizeof(key), id);
}

enum python_topic { TOPIC_LINE, TOPIC_INSTRUCTION };

static struct error *put_answer(struct python_child *child, enum python_topic topic, uint32_t id,
				struct pickle *answer)
{
	const uint64_t *key = id < child->places.entries.count ?
				      interner_bytes(&child->places, id) :
				      (const uint64_t[2]){};
	struct binary *binary = (struct binary *)(uintptr_t)key[0];

	if (topic == TOPIC_INSTRUCTION) {
		SCOPED(text) struct text code = {};
		TRY(instruction_at(&child->disassembler, binary, key[1], &code));
		pickle_bytes(answer, code.data, code.length);
		return NULL;
	}
	const char *file = NULL;
	uint32_t line = 0;
	bool is_known = binary && binary_line(binary, key[1], &file, &line);
	pickle_in(answer, TUPLE) {
		pickle_string(answer, is_known ? file : NULL);
		pickle_unsigned(answer, is_known ? line : 0);
	}
	return NULL;
}

/** Returns error_stop() once no more questions can come. */
static struct error *answer_question(struct python_child *child)
{
	SCOPED(pickle) struct pickle answer = {};
	uint32_t question[2];

	if (read_full(child->questions_fd, question, sizeof(question)) != sizeof(question))
		return error_stop();
	pickle_begin_message(&answer);
	TRY(put_answer(child, question[0], question[1], &answer));
	pickle_end_message(&answer);
	TRY(text_flush(&answer.bytes));
	return write_all(child->questions_fd, answer.bytes.data, answer.bytes.length) ?
		       error_stop() :
		       NULL;
}

struct error *python_child_send(struct python_child *child)
{
	struct text *bytes = &child->out.bytes;

	TRY(text_flush(bytes));
	for (size_t sent = 0; sent < bytes->length;) {
		struct pollfd ready[] = { { child->messages_fd, POLLOUT },
					  { child->questions_fd, POLLIN } };
		if (poll(ready, ARRAY_SIZE(ready), -1) < 0 && errno != EINTR)
			return error_os(errno, "cannot wait for python3");
		if (ready[1].revents)
			TRY(answer_question(child));
		ssize_t size = write(child->messages_fd, bytes->data + sent, bytes->length - sent);
		if (size < 0 && errno != EAGAIN)
			return errno == EPIPE ? error_stop() :
						error_os(errno, "cannot write to python3");
		sent += max(size, (ssize_t)0);
	}
	bytes->length = 0;
	return NULL;
}

struct error *python_child_greeting(struct python_child *child, struct text *greeting)
{
	uint32_t size;

	if (read_full(child->questions_fd, &size, sizeof(size)) != sizeof(size) ||
	    size > GREETING_LIMIT)
		return error_stop();
	char *room = text_reserve(greeting, size);
	TRY(check_memory(room));
	if (read_full(child->questions_fd, room, size) != size)
		return error_stop();
	greeting->length += size;
	return NULL;
}

struct error *python_child_finish(struct python_child *child, int *status)
{
	struct error *err = NULL;

	if (child->messages_fd >= 0)
		close(TAKE_FD(child->messages_fd));
	while (child->pid && !err)
		err = answer_question(child);
	if (child->questions_fd >= 0)
		close(TAKE_FD(child->questions_fd));
	if (child->pid)
		TEMP_FAILURE_RETRY(waitpid(child->pid, status, 0));
	child->pid = 0;
	return error_unless_stop(err);
}

void python_child_deinit(struct python_child *child)
{
	error_destroy(python_child_finish(child, NULL));
	pickle_deinit(&child->out);
	interner_deinit(&child->places);
	disassembler_destroy(child->disassembler);
}

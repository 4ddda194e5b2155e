// Writes Python's values in its pickle format, protocol 5 (PEP 574), which Python reads in C.
//
// Values go on the reader's stack. A container starts with pickle_open(), and takes all that was
// put since then: for a dict, keys and values in turn.
#pragma once

#include "base/containers/map.h"
#include "base/text.h"

/** A zeroed one is empty. All of its messages are for one Unpickler, which remembers the names. */
struct pickle {
	struct text bytes; // Keeps any failure.
	struct map names;  // From an address to its place in the reader's memo.
	size_t message_at;
};

void pickle_deinit(struct pickle *pickle);
DEFINE_SCOPED_VALUE(pickle);

/** A message holds one value, and is what one load() gives. */
void pickle_begin_message(struct pickle *pickle);
void pickle_end_message(struct pickle *pickle);

enum pickle_container { PICKLE_TUPLE = 't', PICKLE_LIST = 'l', PICKLE_DICT = 'd' };

static inline void pickle_open(struct pickle *pickle)
{
	text_char(&pickle->bytes, '(');
}

static inline void pickle_close(struct pickle *pickle, enum pickle_container container)
{
	text_char(&pickle->bytes, (char)container);
}

/** Brackets the statement after it, which must not be left by break or continue. */
#define pickle_in(pickle, container)                              \
	for (bool inside_ = (pickle_open(pickle), true); inside_; \
	     inside_ = false, pickle_close(pickle, PICKLE_##container))

void pickle_none(struct pickle *pickle);
void pickle_bool(struct pickle *pickle, bool value);
void pickle_signed(struct pickle *pickle, int64_t value);
void pickle_unsigned(struct pickle *pickle, uint64_t value);
void pickle_bytes(struct pickle *pickle, const void *bytes, size_t size);
void pickle_bytearray(struct pickle *pickle, const void *bytes, size_t size);

/** A byte that is no part of valid UTF-8 becomes the four characters \xNN. NULL is None. */
void pickle_string(struct pickle *pickle, const char *string);
/** The same for a string that stays at its address, unchanged: it is sent only once. */
void pickle_name(struct pickle *pickle, const char *name);

/** An empty list. From then on, pickle_name() of @mark gives that very list. */
void pickle_shared_list(struct pickle *pickle, const char *mark);

/** pickle_member(pickle, "pid", signed, pid) */
#define pickle_member(pickle, key, kind, ...) \
	(pickle_name(pickle, key), pickle_##kind(pickle, __VA_ARGS__))

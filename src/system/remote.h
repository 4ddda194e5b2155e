// The memory of another process. What is read from it is untrusted.
#pragma once

#include <sys/types.h>

#include "base/containers/vec.h"

struct remote_piece {
	uint64_t address, size;
	const uint8_t *bytes;
};
DEFINE_VEC(remote_pieces, struct remote_piece);

/** Set .tid, any thread of the process, and zero the rest. */
struct remote {
	pid_t tid;
	struct remote_pieces
		pieces; // Bytes that are known already. They come before the process's.
	size_t next_piece;
	struct remote_pieces *log; // If set, it gets the range of each read.
	VEC(uint8_t) fetched;
};

void remote_deinit(struct remote *remote);
/** All or nothing. */
bool remote_read(struct remote *remote, void *to, size_t size, uint64_t address);
/** As much as is there, straight from the process. */
size_t remote_read_some(pid_t tid, void *to, size_t size, uint64_t address);
/** Replace each of these addresses with the word that is there, or with 0. It takes few calls. */
void remote_read_words(pid_t tid, uint64_t *words, size_t count);
/** Replace the pieces with what @ranges hold now, in few system calls. */
void remote_fetch(struct remote *remote, const struct remote_pieces *ranges);

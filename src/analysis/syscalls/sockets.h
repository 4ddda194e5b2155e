// The two ends of a socket: asking the running kernel for them, and their name.
#pragma once

#include "analysis/syscalls/copier_abi.h"
#include "base/containers/map.h"
#include "base/containers/vec.h"
#include "base/text.h"

enum { SOCKET_TABLES = 4 };

/** What /proc last listed of TCP and UDP sockets. A zeroed one is empty. */
struct socket_tables {
	struct socket_table {
		VEC(struct descriptor_ends) sockets;
		struct map by_inode; // To an index into .sockets.
		uint64_t next_reading;
	} tables[SOCKET_TABLES];
};

/** Leaves them usable. */
void socket_tables_deinit(struct socket_tables *tables);

// These fill the zeroed @ends, and return whether they could.

/** For the socket @inode, which @pid has as @fd. It does not touch the socket. */
bool socket_look_up(struct socket_tables *tables, int32_t pid, int fd, uint64_t inode,
		    struct descriptor_ends *ends);
/** For a socket or a pipe that this process has as @fd. */
bool descriptor_read_ends(int fd, struct descriptor_ends *ends);

/** As in TCP:[127.0.0.1:41234->127.0.0.1:80], UNIX:[811->812,/run/app] and pipe:[813]. */
void text_ends(struct text *text, const struct descriptor_ends *ends);

#include "system/remote.h"

#include <limits.h>
#include <sys/uio.h>

void remote_deinit(struct remote *remote)
{
	vec_deinit(&remote->pieces);
	vec_deinit(&remote->fetched);
}

size_t remote_read_some(pid_t tid, void *to, size_t size, uint64_t address)
{
	ssize_t got = process_vm_readv(tid, &(struct iovec){ to, size }, 1,
				       &(struct iovec){ (void *)(uintptr_t)address, size }, 1, 0);
	return max(got, (ssize_t)0);
}

void remote_read_words(pid_t tid, uint64_t *words, size_t count)
{
	struct iovec here[IOV_MAX], there[IOV_MAX];

	for (size_t next = 0; next < count;) {
		size_t asked = 0;
		for (; next < count && asked < IOV_MAX; next++) {
			here[asked] = (struct iovec){ &words[next], sizeof(*words) };
			there[asked] = (struct iovec){ (void *)(uintptr_t)words[next],
						       sizeof(*words) };
			asked += !!words[next];
		}
		// A call ends at the first word that cannot be read.
		for (size_t done = 0; done < asked; done++) {
			ssize_t got = process_vm_readv(tid, here + done, asked - done, there + done,
						       asked - done, 0);
			done += max(got, (ssize_t)0) / sizeof(*words);
			if (done < asked)
				*(uint64_t *)here[done].iov_base = 0;
		}
	}
}

// Reads tend to come in the order of the pieces, so the search starts at the last hit.
static const uint8_t *find_piece(struct remote *remote, size_t size, uint64_t address)
{
	size_t count = remote->pieces.count;

	for (size_t i = 0; i < count; i++) {
		size_t at = (remote->next_piece + i) % count;
		const struct remote_piece *piece = &remote->pieces.items[at];
		if (size <= piece->size && address - piece->address <= piece->size - size) {
			remote->next_piece = at;
			return piece->bytes + (address - piece->address);
		}
	}
	return NULL;
}

static void log_range(struct remote_pieces *log, size_t size, uint64_t address)
{
	const uint64_t near = 256;
	struct remote_piece *last = log->count ? vec_last(log) : NULL;

	if (last && address - last->address < last->size + near)
		last->size = max(last->size, address - last->address + size);
	else
		error_destroy(vec_push(log, (struct remote_piece){ address, size }));
}

bool remote_read(struct remote *remote, void *to, size_t size, uint64_t address)
{
	const uint8_t *known = find_piece(remote, size, address);

	if (known)
		memcpy(to, known, size);
	else if (remote_read_some(remote->tid, to, size, address) != size)
		return false;
	if (remote->log)
		log_range(remote->log, size, address);
	return true;
}

void remote_fetch(struct remote *remote, const struct remote_pieces *ranges)
{
	size_t count = min(ranges->count, (size_t)IOV_MAX), total = 0;
	struct iovec there[IOV_MAX];

	remote->pieces.count = remote->next_piece = 0;
	for (size_t i = 0; i < count; i++) {
		there[i] = (struct iovec){ (void *)(uintptr_t)ranges->items[i].address,
					   ranges->items[i].size };
		total += there[i].iov_len;
	}
	SCOPED(error)
	struct error *err = vec_reserve(&remote->fetched, total) ?:
				    vec_reserve(&remote->pieces, count);
	if (err || !count)
		return;
	const uint8_t *bytes = remote->fetched.items;
	ssize_t left = process_vm_readv(
		remote->tid, &(struct iovec){ remote->fetched.items, total }, 1, there, count, 0);
	for (size_t i = 0; i < count && (left -= (ssize_t)there[i].iov_len) >= 0;
	     bytes += there[i++].iov_len)
		remote->pieces.items[remote->pieces.count++] =
			(struct remote_piece){ ranges->items[i].address, there[i].iov_len, bytes };
}

#include "analysis/syscalls/copier.h"

#include "base/workers.h"
#include "capture/bpf/follow.h"
#include "source/live/live.h"
#include "system/kernel_layout.h"

static struct error *do_without(const struct copier *copier, struct live *live, struct error *err)
{
	if (copier->needed_by)
		return error_wrap(err, "%s", copier->needed_by);
	notice_error(live->options.notices, NOTICE_WARNING,
		     error_wrap(err, "strings are shown as pointers"));
	return NULL;
}

#if HAVE_BPF
#include "copier.bpf.h"

enum { MOST_HELD = 128 }; // Records, for one end of a call: a megabyte or more.

static const struct kernel_member_name members[KERNEL_MEMBERS] = {
	[TASK_EXIT_CODE] = { "task_struct", "exit_code" },
	[TASK_FILES] = { "task_struct", "files" },
	[FILES_TABLE] = { "files_struct", "fdt" },
	[TABLE_SIZE] = { "fdtable", "max_fds" },
	[TABLE_FILES] = { "fdtable", "fd" },
	[FILE_INODE] = { "file", "f_inode" },
	[FILE_SOCKET] = { "file", "private_data" },
	[INODE_NUMBER] = { "inode", "i_ino" },
	[INODE_MODE] = { "inode", "i_mode" },
	[SOCKET_FILE] = { "socket", "file" },
	[SOCKET_SOCK] = { "socket", "sk" },
	[SOCK_SOCKET] = { "sock", "sk_socket" },
	[SOCK_PROTOCOL] = { "sock", "sk_protocol" },
	[SOCK_FAMILY] = { "sock_common", "skc_family" },
	[SOCK_PORT] = { "sock_common", "skc_num" },
	[SOCK_PEER_PORT] = { "sock_common", "skc_dport" },
	[SOCK_ADDRESS] = { "sock_common", "skc_rcv_saddr" },
	[SOCK_PEER_ADDRESS] = { "sock_common", "skc_daddr" },
	[SOCK_ADDRESS6] = { "sock_common", "skc_v6_rcv_saddr" },
	[SOCK_PEER_ADDRESS6] = { "sock_common", "skc_v6_daddr" },
	[UNIX_PEER] = { "unix_sock", "peer" },
	[UNIX_ADDRESS] = { "unix_sock", "addr" },
	[UNIX_ADDRESS_LENGTH] = { "unix_address", "len" },
	[UNIX_ADDRESS_NAME] = { "unix_address", "name" },
};

// Not by libbpf's relocations, with which nothing would load on a kernel that has no BTF.
static bool take_offsets(const long found[KERNEL_MEMBERS], uint32_t offsets[KERNEL_MEMBERS])
{
	for (int i = 0; i < KERNEL_MEMBERS; i++) {
		if (found[i] < 0 && i < SOCK_ADDRESS6)
			return false;
		offsets[i] = max(found[i], 0L);
	}
	return true;
}

/** The largest call is a sendmmsg() with as many buffers as are shown. */
static uint32_t most_held(uint64_t string_limit)
{
	uint64_t each = string_limit + 2 * sizeof(struct copy_piece) + 2 * sizeof(uint64_t);

	return min(1 + each * COPY_MOST_MESSAGES * COPY_MOST_ITEMS / COPY_CHUNK,
		   (uint64_t)MOST_HELD);
}

/** Returns an error. */
static void *load(void *context)
{
	struct copier *copier = context;
	struct copier_bpf *bpf = copier->bpf = copier_bpf__open();

	if (bpf)
		bpf->rodata->most_held = most_held(copier->wishes.string_limit);
	if (!bpf || bpf_map__set_max_entries(bpf->maps.held, bpf->rodata->most_held) ||
	    copier_bpf__load(bpf))
		return bpf_refusal("5.7");
	int worker = bpf_program__fd(bpf->progs.copy);
	return bpf_store(bpf->maps.worker, 0, &worker, sizeof(worker));
}

static struct error *await_load(struct copier *copier)
{
	void *outcome = NULL;

	if (copier->is_loading)
		pthread_join(copier->loader, &outcome);
	copier->is_loading = false;
	return outcome;
}

// The verifier takes as long as opening the events and their rings, and so works meanwhile.
static struct error *add_events(struct instrument *instrument, struct live *live)
{
	struct copier *copier = container_of(instrument, struct copier, instrument);

	bpf_silence();
	TRY(thread_start(load, copier, &copier->loader));
	copier->is_loading = true;
	return event_list_parse(live->options.events,
				"bpf-output/name=" COPIER_EVENT_NAME ",call-graph=no/");
}

static struct error *attach_programs(const struct copier *copier, struct live *live,
				     const long offsets[KERNEL_MEMBERS])
{
	struct copier_bpf *bpf = copier->bpf;
	struct copy_settings *settings = &bpf->bss->settings;
	const struct capture *capture = live->sampler.capture;

	copy_settings_init(settings, &copier->wishes);
	TRY(connect_bpf_output(capture, COPIER_EVENT_NAME, bpf->maps.output));
	TRY(BPF_FOLLOW(bpf, capture));
	if (!copier->wishes.as_perf) {
		settings->tells_first_exec = target_is_workload(live->options.target);

		settings->knows_offsets = take_offsets(offsets, settings->offsets);
		TRY(BPF_ATTACH(bpf, on_signal));
		if (settings->knows_offsets)
			TRY(BPF_ATTACH(bpf, on_death));
		else
			notice(live->options.notices,
			       "this kernel has no BTF, so exits and the ends of new sockets are not shown");
	}
	error_destroy(BPF_ATTACH(bpf, before_exec)); // Older kernels lack its tracepoint.
	TRY(BPF_ATTACH(bpf, on_exit));
	return BPF_ATTACH(bpf, on_entry);
}

static struct error *attach(struct instrument *instrument, struct live *live)
{
	struct copier *copier = container_of(instrument, struct copier, instrument);
	long offsets[KERNEL_MEMBERS];

	if (!copier->wishes.as_perf)
		kernel_layout_find(members, KERNEL_MEMBERS, offsets);
	struct error *err = await_load(copier);
	return err ? do_without(copier, live, err) : attach_programs(copier, live, offsets);
}

struct instrument *copier_init(struct copier *copier)
{
	copier->instrument = (struct instrument){ .add_events = add_events, .attach = attach };
	return &copier->instrument;
}

void copier_deinit(struct copier *copier)
{
	error_destroy(await_load(copier));
	copier_bpf__destroy(copier->bpf);
}
#else
static struct error *attach(struct instrument *instrument, struct live *live)
{
	return do_without(container_of(instrument, struct copier, instrument), live,
			  bpf_not_built());
}

struct instrument *copier_init(struct copier *copier)
{
	copier->instrument = (struct instrument){ .attach = attach };
	return &copier->instrument;
}

void copier_deinit(struct copier *copier)
{
}
#endif

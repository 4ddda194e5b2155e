#include "system/tracee.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "system/procfs.h"

bool tracee_registers(pid_t tid, uint64_t registers[64])
{
	struct user_regs_struct all;

#ifdef __x86_64__
	// Unlike PTRACE_GETREGSET, it gives those of a 32-bit program in this layout too.
	if (ptrace(PTRACE_GETREGS, tid, NULL, &all))
		return false;
	const uint64_t by_bit[] = { all.rax, all.rbx, all.rcx, all.rdx,	   all.rsi, all.rdi,
				    all.rbp, all.rsp, all.rip, all.eflags, all.cs,  all.ss,
				    all.ds,  all.es,  all.fs,  all.gs,	   all.r8,  all.r9,
				    all.r10, all.r11, all.r12, all.r13,	   all.r14, all.r15 };
	memcpy(registers, by_bit, sizeof(by_bit));
#else
	struct iovec room = { &all, sizeof(all) };
	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &room))
		return false;
	memcpy(registers, &all, min(room.iov_len, 64 * sizeof(*registers)));
#endif
	return true;
}

pid_t tracee_event_thread(pid_t tid)
{
	unsigned long message = 0;

	ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
	return (pid_t)message;
}

static uint64_t mask_after(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

struct signal_masks signal_masks_of(pid_t tid)
{
	char status[8192];

	procfs_read_start(PROC_PATH(tid, "status"), status, sizeof(status));
	return (struct signal_masks){ mask_after(status, "\nSigBlk:"),
				      mask_after(status, "\nSigIgn:"),
				      mask_after(status, "\nSigCgt:") };
}

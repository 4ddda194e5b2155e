// What sonde's tracers ask of a thread that ptrace has stopped.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/types.h>

/** By bit of sample_regs_user. False if the thread is gone. */
bool tracee_registers(pid_t tid, uint64_t registers[64]);
/** At a fork or a clone the new thread, and at an exec the former id; 0 if it is gone. */
pid_t tracee_event_thread(pid_t tid);

/** Whether job control has stopped it. @status is a signal, with the number of an event above it.
 */
static inline bool tracee_is_in_group_stop(int status)
{
	return status >> 8 == PTRACE_EVENT_STOP && (status & 0xff) != SIGTRAP;
}

/** Signal N has the bit N - 1. */
struct signal_masks {
	uint64_t blocked, ignored, caught;
};

/** Of any thread, stopped or not. Zeros if it is gone. */
struct signal_masks signal_masks_of(pid_t tid);

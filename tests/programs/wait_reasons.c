// Waits once in each way, in a function named after the reason. A child process ends each wait
// some time after it has seen the parent asleep.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP __attribute__((noipa))
#define MUST(call) ((call) < 0 ? (perror(#call), exit(1)) : (void)0)

static int fifo, sender, receiver, *word;
static useconds_t pause_us;
static char byte;

STEP static void for_pipe(void)
{
	MUST(read(fifo, &byte, 1));
}

STEP static void for_poll(void)
{
	MUST(poll(&(struct pollfd){ fifo, POLLIN }, 1, -1));
}

STEP static void for_net(void)
{
	MUST(read(receiver, &byte, 1));
}

STEP static void for_lock(void)
{
	MUST(syscall(SYS_futex, word, FUTEX_WAIT, 0, NULL));
}

STEP static void for_child(void)
{
	MUST(wait(NULL));
}

STEP static void for_other(void)
{
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	MUST(sigprocmask(SIG_BLOCK, &wanted, NULL));
	MUST(sigwaitinfo(&wanted, NULL));
}

STEP static void for_sleep(void)
{
	MUST(usleep(pause_us));
}

STEP static void for_disk(void)
{
	int file = open("written", O_WRONLY | O_CREAT, 0600);

	MUST(write(file, "x", 1));
	MUST(fsync(file));
}

// Once it is on the disk, the page can leave the cache.
STEP static void for_fault(void)
{
	int file = open("written", O_RDONLY);

	MUST(-posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
	byte = *(volatile char *)mmap(NULL, 1, PROT_READ, MAP_SHARED, file, 0);
}

STEP static void end_by_writing(void)
{
	MUST(write(fifo, "x", 1));
}

STEP static void end_by_sending(void)
{
	MUST(write(sender, "x", 1));
}

STEP static void end_by_waking(void)
{
	MUST(syscall(SYS_futex, word, FUTEX_WAKE, 1));
}

STEP static void end_by_signal(void)
{
	MUST(kill(getppid(), SIGUSR1));
}

static void await_sleep_of_parent(void)
{
	char path[64], status[512] = "";

	snprintf(path, sizeof(path), "/proc/%d/stat", getppid());
	while (!strstr(status, ") S ")) {
		int file = open(path, O_RDONLY);
		MUST(read(file, status, sizeof(status) - 1));
		close(file);
		usleep(1000);
	}
	usleep(pause_us);
}

static void wait_once(void (*waiting)(void), void (*ending)(void))
{
	if (!fork()) {
		await_sleep_of_parent();
		if (ending)
			ending();
		_exit(0);
	}
	waiting();
	wait(NULL);
}

static void connect_to_self(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	sender = socket(AF_INET, SOCK_STREAM, 0);
	MUST(bind(listener, &address, sizeof(address)));
	MUST(listen(listener, 1));
	MUST(getsockname(listener, &address, &(socklen_t){ sizeof(address) }));
	MUST(connect(sender, &address, sizeof(address)));
	MUST(receiver = accept(listener, NULL, NULL));
}

int main(int argc, char **argv)
{
	pause_us = 1000 * atoi(argv[1]);
	word = mmap(NULL, sizeof(*word), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	MUST(mkfifo("fifo", 0600));
	MUST(fifo = open("fifo", O_RDWR));
	connect_to_self();
	wait_once(for_pipe, end_by_writing);
	wait_once(for_poll, end_by_writing);
	wait_once(for_net, end_by_sending);
	wait_once(for_lock, end_by_waking);
	wait_once(for_other, end_by_signal);
	wait_once(for_child, NULL);
	for_sleep();
	for_disk();
	for_fault();
	printf("%p\n", (void *)word);
	return 0;
}

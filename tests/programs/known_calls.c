// Makes system calls whose arguments and results are known. The argument picks the scene.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLIENTS = 4, REQUESTS = 50 };

static void on_signal(int number)
{
}

__attribute__((noinline)) static void ask_for_parent(void)
{
	getppid();
	asm volatile("");
}

static void arguments(void)
{
	char name[300];
	for (int i = 0; i < 200; i++) { // One buffer, so only a copy made at the call is right.
		snprintf(name, sizeof(name), "missing-%d", i);
		access(name, R_OK | X_OK);
	}
	access("a \"b\"\n\033[2J\xff", F_OK);
	access((char *)8, F_OK);

	// A string on a page that has never been touched.
	int fd = open("name", O_RDWR | O_CREAT | O_CLOEXEC, 0640);
	write(fd, "untouched", 10);
	access(mmap(NULL, 10, PROT_READ, MAP_PRIVATE, fd, 0), F_OK);

	dup2(fd, 20);
	close(fd);
	fsync(20);
	close(20);
	fsync(20);

	struct sockaddr_un local = { AF_UNIX, "no-socket" };
	connect(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), (void *)&local, sizeof(local));
	struct sockaddr_in any_port = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	bind(socket(AF_INET, SOCK_DGRAM, 0), (void *)&any_port, sizeof(any_port));

	signal(SIGUSR1, on_signal);
	kill(getpid(), SIGUSR1);
	nanosleep(&(struct timespec){ 0, 300000000 }, NULL);
	syscall(500, 1, 2, 0, 0, 0, 0);
	ask_for_parent();
	for (int i = 1; i <= 3; i++)
		DTRACE_PROBE1(known, step, i);
}

// The result of each call follows from its argument, so a wrong pair shows. Changing CPU spreads
// one call's records over two rings.
static void seek(void)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	for (long offset = 1; offset <= 300000; offset++) {
		lseek(fd, offset, SEEK_SET);
		if (offset % 5000 == 0) {
			unsigned long cpus = 1 + offset / 5000 % 2;
			sched_setaffinity(0, sizeof(cpus), (cpu_set_t *)&cpus);
		}
	}
}

static void *serve(void *socket)
{
	char byte;
	while (recv((long)socket, &byte, 1, 0) == 1)
		send((long)socket, &byte, 1, 0);
	close((long)socket);
	return NULL;
}

static void server(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	// A SIGCHLD could interrupt a recv, which would then be called once more.
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	bind(listener, (void *)&address, size);
	listen(listener, CLIENTS);
	getsockname(listener, (void *)&address, &size);
	for (int client = 0; client < CLIENTS; client++) {
		if (fork())
			continue;
		int fd = socket(AF_INET, SOCK_STREAM, 0);
		connect(fd, (void *)&address, size);
		for (char byte = 0; byte < REQUESTS; byte++) {
			send(fd, &byte, 1, 0);
			recv(fd, &byte, 1, 0);
		}
		_exit(0);
	}
	pthread_t threads[CLIENTS];
	for (int i = 0; i < CLIENTS; i++)
		pthread_create(&threads[i], NULL, serve,
			       (void *)(long)accept(listener, NULL, NULL));
	for (int i = 0; i < CLIENTS; i++) {
		pthread_join(threads[i], NULL);
		wait(NULL);
	}
}

static void beat(void)
{
	for (;; usleep(1000))
		access("beat", F_OK);
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";
	if (!strcmp(scene, "seek"))
		seek();
	else if (!strcmp(scene, "server"))
		server();
	else if (!strcmp(scene, "beat"))
		beat();
	else
		arguments();
	return 7;
}

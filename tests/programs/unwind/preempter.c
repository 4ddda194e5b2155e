// Runs a command on one CPU, and takes that CPU from it thousands of times a second. So each of its
// threads is switched out at all manner of instructions.
#define _GNU_SOURCE
#include <err.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	cpu_set_t cpus;
	int status;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "cannot stay on one CPU");
	pid_t child = fork();
	if (!child) {
		execvp(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	// Without this it preempts less often.
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	while (!waitpid(child, &status, WNOHANG))
		usleep(700);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

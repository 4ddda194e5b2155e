// Spends its time in two signal handlers, one with siginfo and one without.
#include <signal.h>

static volatile unsigned sink;

static inline __attribute__((always_inline)) void spin(void)
{
	for (unsigned i = 0; i < 1000000; i++)
		sink += i;
}

__attribute__((noipa)) void plain(int number)
{
	spin();
}

__attribute__((noipa)) void informed(int number, siginfo_t *info, void *context)
{
	spin();
}

__attribute__((noipa)) void provoke(int number)
{
	raise(number);
	sink++;
}

int main(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = plain }, 0);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_sigaction = informed, .sa_flags = SA_SIGINFO },
		  0);
	for (int i = 0; i < 100; i++)
		provoke(i % 2 ? SIGUSR1 : SIGUSR2);
	return 0;
}

// Spends CPU time in a module's hash function, in a BPF program and in the vDSO.
#include <linux/bpf.h>
#include <linux/if_alg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FOR_A_WHILE for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)

static long checked(long result, const char *what)
{
	if (result < 0) {
		perror(what);
		exit(1);
	}
	return result;
}

static void hash_in_module(void)
{
	static char block[64 << 10];
	struct sockaddr_alg algorithm = { AF_ALG, "hash", .salg_name = "wp512" };
	int family = checked(socket(AF_ALG, SOCK_SEQPACKET, 0), "socket");
	checked(bind(family, (struct sockaddr *)&algorithm, sizeof(algorithm)), "bind");
	int hash = checked(accept(family, NULL, NULL), "accept");
	FOR_A_WHILE
	checked(write(hash, block, sizeof(block)), "write");
}

static void run_bpf_program(void)
{
	enum { LENGTH = 2000 };
	static struct bpf_insn code[LENGTH] = { { BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 } };
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 };
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .insn_cnt = LENGTH,
				       .prog_name = "multiply" },
			      test;
	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "MIT";
	char packet[64] = "";
	test.test.prog_fd = checked(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)), "bpf");
	test.test.data_in = (uintptr_t)packet;
	test.test.data_size_in = sizeof(packet);
	test.test.repeat = 5000;
	FOR_A_WHILE
	checked(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof(test)), "bpf");
}

int main(void)
{
	hash_in_module();
	run_bpf_program();
	FOR_A_WHILE
	for (int i = 0; i < 100000; i++)
		time(NULL);
	return 0;
}

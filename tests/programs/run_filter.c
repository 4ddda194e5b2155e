// Load the BPF object argv[1] and run its program many times. With argv[2], create that file
// then, and keep the program loaded until killed.
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct bpf_object *object = bpf_object__open(argv[1]);
	if (!object || bpf_object__load(object))
		return 1;
	char packet[64] = {};
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = packet, .data_size_in = sizeof(packet),
		    .repeat = 150000);
	struct bpf_program *program = bpf_object__next_program(object, NULL);
	if (bpf_prog_test_run_opts(bpf_program__fd(program), &options))
		return 1;
	if (argc > 2 && creat(argv[2], 0644) >= 0)
		pause();
	return 0;
}

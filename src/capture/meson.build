sources += files(
  'capture.c',
  'control.c',
  'copier.c',
  'diagnose.c',
  'drain.c',
  'existing.c',
  'host.c',
  'hotplug.c',
  'linger.c',
  'procfs.c',
  'ring.c',
  'sampler.c',
  'sampling.c',
  'sleeper.c',
  'snapshot.c',
  'snapshot_kernel.c',
  'stack_roots.c',
  'target.c',
  'workload.c',
)

# The BPF object is the same for every architecture, but needs some asm/types.h: the host's will do.
clang = find_program('clang')
host_headers = '/usr/include' / run_command(clang, '-print-multiarch', check: true).stdout().strip()
embedded += custom_target(
  input: 'copier.bpf.c',
  output: 'copier.bpf',
  depend_files: 'copier_abi.h',
  command: [clang, '-target', 'bpf', '-O2', '-g', '-Wall', '-I@SOURCE_ROOT@/src',
            '-ffile-compilation-dir=.', '-ffile-prefix-map=@SOURCE_ROOT@=.',
            '-idirafter', host_headers, '-c', '@INPUT@', '-o', '@OUTPUT@'])

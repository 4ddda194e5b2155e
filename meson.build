project('sonde', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-fvisibility=hidden',
  language: 'c')

# Heavier libraries are loaded on first use: see src/base/dynlib.h.
shared_libraries = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libzstd'),
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('jansson'),
  dependency('libprotobuf-c'),
  cc.find_library('m'),
]
libraries = shared_libraries + cc.find_library('iberty')
includes = include_directories('src', 'include')

# The BPF object is the same for every architecture, but needs some asm/types.h: the host's will do.
clang = find_program('clang')
host_headers = '/usr/include' / run_command(clang, '-print-multiarch', check: true).stdout().strip()
copier = custom_target(
  input: 'src/capture/copier.bpf.c',
  output: 'copier.bpf',
  depend_files: 'src/capture/copier_abi.h',
  command: [clang, '-target', 'bpf', '-O2', '-g', '-Wall', '-I@SOURCE_ROOT@/src',
            '-ffile-compilation-dir=.', '-ffile-prefix-map=@SOURCE_ROOT@=.',
            '-idirafter', host_headers, '-c', '@INPUT@', '-o', '@OUTPUT@'])

sources = run_command('sh', '-c', 'find src -name "*.c" ! -name main.c ! -name "*.bpf.c" ! -path "src/api/*" | sort', check: true).stdout().split()
core = static_library('core', sources, copier, include_directories: includes, dependencies: libraries)
core_dependency = declare_dependency(link_with: core, include_directories: includes, dependencies: libraries)
whole_core = declare_dependency(link_whole: core, include_directories: includes, dependencies: libraries)

executable('sonde', 'src/cmd/main.c', dependencies: whole_core, install: true)
install_symlink('perf', install_dir: get_option('libexecdir') / 'sonde', pointing_to: '../../bin/sonde')
install_subdir('docs', install_dir: get_option('datadir') / 'doc/sonde', strip_directory: true)
install_subdir('fleet', install_dir: get_option('datadir') / 'sonde')

if get_option('fuzzers')
  foreach source : run_command('sh', '-c', 'ls fuzz/*.c', check: true).stdout().split()
    executable(source.split('/')[-1].replace('.c', ''), source, dependencies: core_dependency,
      c_args: '-Wno-missing-prototypes', link_args: '-fsanitize=fuzzer')
  endforeach
  subdir_done()
endif

api = static_library('api',
  files('src/api/error.c', 'src/api/events.c', 'src/api/frames.c', 'src/api/rings.c',
        'src/api/sample.c', 'src/api/source.c', 'src/api/target.c'),
  include_directories: includes)
libsonde = shared_library('sonde',
  link_whole: api,
  dependencies: core_dependency,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'src/api/libsonde.map',
  link_depends: 'src/api/libsonde.map',
  version: meson.project_version(),
  soversion: '0',
  install: true)
install_headers('include/sonde/sonde.h', subdir: 'sonde')
import('pkgconfig').generate(
  name: 'sonde',
  description: 'Count and sample Linux performance events, and read perf.data recordings',
  libraries: ['-L${libdir}', '-lsonde'],
  libraries_private: '-pthread -ldw -lelf -lzstd -ldeflate -llzma -ljansson -lm'.split())

if meson.is_cross_build()
  subdir_done()
endif

custom_target(
  input: [api, core],
  output: 'libsonde.a',
  command: ['scripts/link-static', '@OUTPUT@', '@INPUT@', cc.cmd_array()],
  install: true,
  install_dir: get_option('libdir'))

executable('compatibility', 'tools/compatibility.c', dependencies: whole_core)
custom_target(
  output: 'man1',
  command: [executable('manual', 'tools/manual.c', dependencies: whole_core), '@OUTPUT@'],
  install: true,
  install_dir: get_option('mandir'))
subdir('tools')

cmocka = dependency('cmocka', required: false)
if cmocka.found()
  foreach source : run_command('sh', '-c', 'find tests/unit -name "*_test.c" | sort', check: true).stdout().split()
    name = source.split('/')[-1].replace('.c', '')
    executable(name, source, dependencies: [core_dependency, cmocka])
  endforeach
  # Replays what the fuzzers found, with no need for libFuzzer.
  foreach source : run_command('sh', '-c', 'ls fuzz/*.c', check: true).stdout().split()
    executable('replay_' + source.split('/')[-1].replace('.c', ''), source, 'tests/unit/fuzz_replay.c',
      dependencies: core_dependency, c_args: '-Wno-missing-prototypes')
  endforeach
endif

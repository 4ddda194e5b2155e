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

libraries = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libtraceevent', include_type: 'system'),
  dependency('libzstd'),
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('jansson'),
  dependency('libprotobuf-c'),
  cc.find_library('iberty'),
  cc.find_library('m'),
]
includes = include_directories('src')

# The BPF object is the same for every architecture, but needs some asm/types.h: the host's will do.
clang = find_program('clang')
host_headers = '/usr/include' / run_command(clang, '-print-multiarch', check: true).stdout().strip()
copier = custom_target(
  input: 'src/capture/copier.bpf.c',
  output: 'copier.bpf',
  depend_files: 'src/capture/copier_abi.h',
  command: [clang, '-target', 'bpf', '-O2', '-g', '-Wall', '-I@SOURCE_ROOT@/src',
            '-idirafter', host_headers, '-c', '@INPUT@', '-o', '@OUTPUT@'])

sources = run_command('sh', '-c', 'find src -name "*.c" ! -name main.c ! -name "*.bpf.c" | sort', check: true).stdout().split()
core = static_library('core', sources, copier, include_directories: includes, dependencies: libraries, pic: false)
core_dependency = declare_dependency(link_whole: core, include_directories: includes, dependencies: libraries)

executable('sonde', 'src/cmd/main.c', dependencies: core_dependency, install: true)
executable('compatibility', 'scripts/compatibility.c', dependencies: core_dependency)

cmocka = dependency('cmocka', required: false)
if cmocka.found()
  foreach source : run_command('sh', '-c', 'find tests/unit -name "*_test.c" | sort', check: true).stdout().split()
    name = source.split('/')[-1].replace('.c', '')
    executable(name, source, link_with: core, include_directories: includes, dependencies: [libraries, cmocka])
  endforeach
endif

project('sonde', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.56',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-fvisibility=hidden',
  language: 'c')

if not cc.compiles('''#include <features.h>
                      #include <linux/version.h>
                      _Static_assert(__GLIBC_PREREQ(2, 36) && LINUX_VERSION_CODE >= KERNEL_VERSION(6, 1, 0), "");''',
                   name: 'headers of glibc 2.36 and Linux 6.1')
  add_project_arguments('-isystem', meson.current_source_dir() / 'compat', '-include', 'missing.h',
                        language: 'c')
endif

# BPF takes libbpf, clang, and a bpftool that can link.
libbpf = dependency('libbpf', version: '>= 1.0', required: get_option('bpf'))
clang = find_program('clang', required: get_option('bpf'))
bpftool = find_program('bpftool', '/usr/sbin/bpftool', required: get_option('bpf'))
has_bpf = libbpf.found() and clang.found() and bpftool.found()
has_bpf = has_bpf and run_command(bpftool, 'gen', 'help', check: false).stderr().contains('gen object')
assert(has_bpf or not get_option('bpf').enabled(), 'bpftool has no `gen object`: it takes 5.13 or later')
if has_bpf
  # NAME.bpf.c gives NAME.bpf.h: see src/system/bpf.h.
  bpf = generator(find_program('scripts/build-bpf'),
    arguments: [clang.full_path(), bpftool.full_path(), '@SOURCE_DIR@', '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
    output: '@BASENAME@.h',
    depfile: '@BASENAME@.d')
else
  libbpf = []
endif

build_options = configuration_data()
build_options.set10('HAVE_BPF', has_bpf)

# Heavier libraries are loaded on first use: see src/base/dynlib.h. Each has its file, a header, a
# symbol of the oldest release that will do, and the option that may leave it out.
foreach id, wanted : {
  'ZYDIS': ['Zydis', 'Zydis/Zydis.h', 'ZydisDecoderDecodeFull', get_option('zydis')],
  'CAPSTONE': ['capstone', 'capstone/capstone.h', 'CS_ARCH_ARM64', get_option('capstone')],
  'PFM': ['pfm', 'perfmon/pfmlib.h', 'pfm_get_os_event_encoding', get_option('libpfm')],
  'DEBUGINFOD': ['debuginfod', 'elfutils/debuginfod.h', 'debuginfod_begin', get_option('debuginfod')],
  'ARCHIVE': ['archive', 'archive.h', 'archive_read_support_filter_zstd', true],
  'CURSES': ['ncursesw', 'curses.h', 'set_escdelay', true],
  'JANSSON': ['jansson', 'jansson.h', 'json_loadb', true],
}
  found = cc.has_header_symbol(wanted[1], wanted[2], required: wanted[3])
  soname = ''
  if found
    soname = run_command('scripts/soname', wanted[0], cc.cmd_array(), get_option('c_link_args'),
                         check: true).stdout().strip()
  endif
  build_options.set10('HAVE_' + id, found)
  build_options.set_quoted(id + '_SONAME', soname)
  build_options.set_quoted(id + '_PACKAGE', ''.join(soname.to_lower().split('.so.'))) # As Debian does.
endforeach
configure_file(output: 'build_options.h', configuration: build_options)

libraries = [
  dependency('threads'),
  cc.find_library('dl'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libzstd'),
  cc.find_library('deflate'), # Debian 11 has no pkg-config file for it.
  dependency('liblzma'),
  libbpf,
  cc.find_library('iberty'),
  cc.find_library('m'),
]
includes = include_directories('src', 'include')

# Whatever lies in src/ is built. The Makefile has this list made again when a folder changes.
sources = []
api_sources = []
preloaded_sources = []
embedded = []
foreach path : run_command('sh', '-c', 'cd "$0" && find src -type f ! -name ".*" | LC_ALL=C sort',
                           meson.current_source_dir(), check: true).stdout().split()
  kind = path.split('.')[-1]
  if path.endswith('.bpf.c')
    sources += has_bpf ? bpf.process(path) : []
  elif kind == 'c' and path.startswith('src/analysis/heap/preload/')
    preloaded_sources += path
  elif kind == 'c' and path.startswith('src/api/')
    api_sources += path
  elif kind == 'c' and path != 'src/cmd/main.c'
    sources += path
  elif kind in ['css', 'html', 'js', 'json', 'py']
    embedded += path
  endif
endforeach

# The compiler does not tell which files the assembler takes in, so this header changes for them.
embedded_sums = custom_target('embedded_sums',
  input: embedded,
  output: 'embedded_sums.h',
  command: ['sh', '-c', 'cksum "$@" | sed "s|^|// |"', 'sh', '@INPUT@'],
  capture: true)
core_archive = static_library('core', sources, embedded_sums,
  include_directories: includes, dependencies: libraries)
core = declare_dependency(link_with: core_archive, dependencies: libraries,
  include_directories: [includes, include_directories('.')])

# It runs inside other programs, which have no sanitizer's runtime, and must be quick in any build.
heap_library = shared_library('sonde-heap', preloaded_sources,
  include_directories: includes,
  dependencies: [dependency('threads'), cc.find_library('dl')],
  c_args: ['-U_FORTIFY_SOURCE', '-fno-plt', '-fasynchronous-unwind-tables'],
  link_args: '-Wl,-z,now',
  override_options: ['b_sanitize=none', 'b_coverage=false', 'optimization=2'],
  install: true,
  install_dir: 'lib/sonde')

executable('sonde', 'src/cmd/main.c', dependencies: core, link_depends: heap_library, install: true)
meson.add_install_script('sh', '-c', 'mkdir -p "$DESTDIR$0" && ln -sfn ../../bin/sonde "$DESTDIR$0/perf"',
  get_option('prefix') / get_option('libexecdir') / 'sonde')
install_subdir('docs', install_dir: get_option('datadir') / 'doc/sonde', strip_directory: true)
install_subdir('fleet', install_dir: get_option('datadir') / 'sonde')

api_archive = static_library('api', api_sources, include_directories: includes)
shared_library('sonde',
  link_whole: api_archive,
  dependencies: core,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'src/api/libsonde.map',
  link_depends: 'src/api/libsonde.map',
  version: meson.project_version(),
  soversion: '0',
  install: true)
custom_target('static_library',
  input: [api_archive, core_archive],
  output: 'libsonde.a',
  command: [find_program('scripts/link-static'), '@OUTPUT@', '@INPUT@', cc.cmd_array()],
  install: true,
  install_dir: get_option('libdir'))
install_headers('include/sonde/sonde.h', subdir: 'sonde')
import('pkgconfig').generate(
  name: 'sonde',
  description: 'Count and sample Linux performance events, and read perf.data recordings',
  libraries: ['-L${libdir}', '-lsonde'],
  libraries_private: ['-pthread', '-ldw', '-lelf', '-lzstd', '-ldeflate', '-llzma', '-ldl', '-lm'] +
                     (has_bpf ? ['-lbpf'] : []))

if not meson.is_cross_build()
  subdir('tools')
endif
if get_option('tests') or get_option('fuzzers')
  subdir('fuzz')
endif
if get_option('tests')
  cmocka = dependency('cmocka')
  subdir('tests/unit')
endif

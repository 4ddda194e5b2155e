foreach name : [
  'base_test',
  'binary_test',
  'count_test',
  'disassemble_test',
  'flame_test',
  'jit_test',
  'machine_test',
  'perfdata_test',
  'probe_test',
  'profile_test',
  'system_test',
]
  executable(name, name + '.c', dependencies: [core, cmocka])
endforeach

# Built here so that it has the sanitizers of the library that it links.
executable('library_frames', '../programs/names/library_frames.c',
  link_with: api_archive, dependencies: core)

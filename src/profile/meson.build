sources += files(
  'build.c',
  'compare.c',
  'folded_reader.c',
  'key_kinds.c',
  'keys.c',
  'merge.c',
  'names.c',
  'profile.c',
  'table.c',
  'trace_keys.c',
  'tree.c',
  'trie.c',
)

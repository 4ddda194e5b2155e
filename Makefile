.PHONY: all library test-programs sanitize fuzz demo test-tools test test-guest \
	test-machines test-runtimes test-threads lint-quick lint bench bench-scale bench-stacks soak \
	docs install deb portable clean bench-trace bench-heap bench-page bench-scripts test-firefox

PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
SOAK_SECONDS ?= 1200
PYTHON := /usr/bin/python3
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sonde-tools
SANITIZERS := -Db_sanitize=address,undefined -Doptimization=1
THREADED := tests/record tests/names/test_jit.py tests/names/test_self_contained.py \
	tests/show/test_browser.py tests/show/test_report.py tests/show/test_script.py tests/trace/test_trace.py
export PATH := $(PATH):$(TOOLS)/bin
MAKEFLAGS += --no-print-directory

# meson lists src/ only as it configures, which it does again when its own file changes.
$(shell [ -z "$$(find src -type d -newer meson.build)" ] || touch meson.build)

all: build/build.ninja
	@meson compile -C build sonde:executable

library: build/build.ninja
	@meson compile -C build sonde:shared_library

build/build.ninja:
	meson setup build

build/with-tests: | build/build.ninja
	@meson configure build -Dtests=true -Dwerror=true >/dev/null
	@touch $@

test-programs: build/with-tests
	@meson compile -C build

sanitize:
	@test -f build/sanitize/build.ninja || meson setup build/sanitize $(SANITIZERS) -Dtests=true \
		-Ddebug=false -Dc_args='-g1 -fno-sanitize-recover=all'
	@meson compile -C build/sanitize

fuzz:
	@scripts/install-packages build fuzz
	@test -f build/fuzzers/build.ninja || CC=clang meson setup build/fuzzers $(SANITIZERS) -Dfuzzers=true \
		-Db_lundef=false -Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
	@meson compile -C build/fuzzers
	@scripts/run-fuzzers $(FUZZ_SECONDS)

demo:
	@scripts/install-packages build demo
	@$(MAKE) all
	@scripts/demo

# The packaging tests build copies of the tree, which these let ccache answer.
test-programs test: export CCACHE_NOHASHDIR = 1
test-programs test: export CCACHE_IGNOREOPTIONS = -Werror
test-programs test: export CCACHE_SLOPPINESS = locale

test-tools:
	@scripts/install-packages build test-build test
	@scripts/install-tools $(TOOLS)

test: test-tools
	@$(MAKE) test-programs sanitize
	@$(PYTHON) scripts/run_tests.py

test-guest:
	@scripts/install-packages build test-build test guest
	@$(MAKE) all
	@scripts/cross-arm64
	@$(PYTHON) -m pytest -m 'guest or slow_guest'

test-machines: test-tools
	@scripts/install-packages machines
	@$(MAKE) test-programs
	@$(PYTHON) -m pytest -m machines

test-runtimes: test-tools
	@scripts/install-runtimes build/runtimes
	@$(MAKE) all
	@SONDE_RUNTIMES=build/runtimes $(PYTHON) -m pytest tests/runtimes

test-firefox: test-tools
	@scripts/install-packages firefox
	@test -e $(TOOLS)/bin/geckodriver || { micromamba create -q -y -p $(TOOLS)/geckodriver -c conda-forge geckodriver && \
		ln -s ../geckodriver/bin/geckodriver $(TOOLS)/bin; }
	@$(MAKE) all
	@SONDE_BROWSER=firefox $(PYTHON) -m pytest -m browser tests/flame

test-threads:
	@scripts/install-packages build test-build test
	@test -f build/threads/build.ninja || meson setup build/threads -Db_sanitize=thread -Doptimization=1
	@meson compile -C build/threads sonde:executable
	@$(PYTHON) -m pytest --sonde=build/threads/sonde --numprocesses=auto -m 'not guest and not slow_guest' \
		-k 'not the_library' $(THREADED)

lint-quick: test-tools
	@scripts/install-packages lint
	@$(MAKE) test-programs
	@scripts/lint

lint: lint-quick
	@scripts/tidy

bench:
	@scripts/install-packages build bench
	@scripts/install-tools $(TOOLS)
	@$(MAKE) all
	@$(PYTHON) bench/bench.py

bench-gate: all
	@$(PYTHON) bench/gate.py

bench-trace:
	@scripts/install-packages build bench
	@$(MAKE) all
	@$(PYTHON) bench/tracing.py

bench-scripts:
	@scripts/install-packages build bench
	@$(MAKE) all
	@$(PYTHON) bench/scripting.py

bench-heap:
	@scripts/install-packages build bench bench-heap
	@$(MAKE) all
	@$(PYTHON) bench/heap.py

bench-runtimes:
	@scripts/install-packages build bench managed
	@test -e $(TOOLS)/peers/bin/py-spy || \
		micromamba create -q -y -p $(TOOLS)/peers -c conda-forge py-spy openjdk=21
	@$(MAKE) all
	@PATH=$(TOOLS)/peers/bin:$$PATH $(PYTHON) bench/runtimes.py

bench-page:
	@scripts/install-packages build bench test
	@$(MAKE) all
	@$(PYTHON) bench/page.py

bench-scale:
	@scripts/install-packages build bench
	@$(MAKE) all
	@$(PYTHON) bench/scale.py

soak:
	@scripts/install-packages build
	@$(MAKE) all
	@$(PYTHON) bench/soak.py $(SOAK_SECONDS)

bench-stacks:
	@scripts/install-packages build stacks
	@$(MAKE) all
	@$(PYTHON) bench/stacks.py build/sonde

docs: build/build.ninja
	@meson compile -C build compatibility
	build/tools/compatibility >docs/perf-compatibility.md

install: build/build.ninja
	@meson configure build --prefix=$(abspath $(PREFIX)) --libdir=lib >/dev/null
	meson install -C build --quiet

deb:
	@scripts/install-packages build deb
	@scripts/build-deb

portable:
	@scripts/install-packages build
	@scripts/build-portable

clean:
	rm -rf build

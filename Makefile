.PHONY: all everything library sanitize fuzz demo test test-guest lint bench docs install deb clean

PREFIX ?= /usr/local
PYTHON := /usr/bin/python3
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sonde-tools
SANITIZERS := -Db_sanitize=address,undefined -Doptimization=1 -Dc_args=-fno-sanitize-recover=all
FUZZERS := -Dfuzzers=true -Dwerror=false -Db_sanitize=address,undefined -Db_lundef=false \
	-Doptimization=1 -Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
VERSION := $(shell sed -n "s/^  version: '\(.*\)',/\1/p" meson.build | head -n 1)
export PATH := $(PATH):$(TOOLS)/bin

define build
	@test -f $(1)/build.ninja || meson setup $(1) -Dwerror=true $(2) >/dev/null
	@find src tests/unit fuzz -name '*.c' | sort | cmp -s - $(1)/sources || \
		{ find src tests/unit fuzz -name '*.c' | sort >$(1)/sources; ninja -C $(1) reconfigure >/dev/null; }
	@for asset in $$(find src -type f \( ! -name '*.[ch]' -o -name '*.bpf.c' \) -newer $(1)/sonde 2>/dev/null); do \
		asset=$${asset##*/}; grep -rlF "$${asset%.c}\"" src --include='*.c' | xargs -r touch; done
	@ninja -C $(1) -j3 -k 4 $(3)
endef

all:
	$(call build,build,,sonde)

everything:
	$(call build,build,)

library:
	$(call build,build,,libsonde.so.$(VERSION))

fuzz: export CC = clang
fuzz:
	@mkdir -p build
	$(call build,build/fuzz,$(FUZZERS))

sanitize:
	@mkdir -p build
	$(call build,build/sanitize,$(SANITIZERS),$(ONLY))

demo:
	@scripts/install-packages build demo
	@$(MAKE) --no-print-directory all
	@scripts/demo

# The packaging tests build copies of the tree, which this lets ccache answer.
lint test: export CCACHE_NOHASHDIR = 1

test:
	@scripts/install-packages build test
	@scripts/install-tools $(TOOLS)
	@$(MAKE) --no-print-directory everything sanitize
	@$(PYTHON) scripts/run_tests.py

test-guest:
	@scripts/install-packages build test guest
	@$(MAKE) --no-print-directory all
	@scripts/cross-arm64
	@$(PYTHON) -m pytest -m 'guest or slow_guest'

lint:
	@scripts/install-packages build test lint
	@scripts/install-tools $(TOOLS)
	@$(MAKE) --no-print-directory all
	@scripts/lint

bench:
	@scripts/install-packages build bench
	@scripts/install-tools $(TOOLS)
	@$(MAKE) --no-print-directory all
	@$(PYTHON) bench/bench.py

docs: everything
	build/compatibility >docs/perf-compatibility.md

install: everything
	meson configure build --prefix=$(abspath $(PREFIX)) --libdir=lib >/dev/null
	meson install -C build --quiet

deb:
	@scripts/install-packages build deb
	@scripts/build-deb

clean:
	rm -rf build

.PHONY: all sanitize demo test test-guest lint bench docs install clean

PREFIX ?= /usr/local
PYTHON := /usr/bin/python3
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sonde-tools
SANITIZERS := -Db_sanitize=address,undefined -Doptimization=1 -Dc_args=-fno-sanitize-recover=all
export PATH := $(PATH):$(TOOLS)/bin

define build
	@test -f $(1)/build.ninja || meson setup $(1) -Dwerror=true $(2) >/dev/null
	@find src tests/unit -name '*.c' | sort | cmp -s - $(1)/sources || \
		{ find src tests/unit -name '*.c' | sort >$(1)/sources; ninja -C $(1) reconfigure >/dev/null; }
	@for asset in $$(find src -type f \( ! -name '*.[ch]' -o -name '*.bpf.c' \) -newer $(1)/sonde 2>/dev/null); do \
		asset=$${asset##*/}; grep -rlF "$${asset%.c}\"" src --include='*.c' | xargs -r touch; done
	@ninja -C $(1) -j3 -k 4
endef

all:
	$(call build,build,)

sanitize:
	@mkdir -p build
	$(call build,build/sanitize,$(SANITIZERS))

demo:
	@scripts/install-packages build demo
	@$(MAKE) --no-print-directory all
	@scripts/demo

test:
	@scripts/install-packages build test
	@scripts/install-tools $(TOOLS)
	@$(MAKE) --no-print-directory all sanitize
	@$(PYTHON) scripts/run_tests.py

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

docs: all
	build/compatibility >docs/perf-compatibility.md

clean:
	rm -rf build

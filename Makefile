.PHONY: all sanitize clean

define build
	@test -f $(1)/build.ninja || meson setup $(1) -Dwerror=true $(2) >/dev/null
	@find src tests/unit -name '*.c' | sort | cmp -s - $(1)/sources || \
		{ find src tests/unit -name '*.c' | sort >$(1)/sources; ninja -C $(1) reconfigure >/dev/null; }
	@for asset in $$(find src -type f ! -name '*.[ch]' -newer $(1)/sonde 2>/dev/null); do \
		grep -rlF "$${asset#src/}" src --include='*.c' | xargs -r touch; done
	@ninja -C $(1) -j3 -k 4
endef

all:
	$(call build,build,)

sanitize:
	@mkdir -p build
	$(call build,build/sanitize,-Db_sanitize=address$(,)undefined -Doptimization=1 -Dc_args=-fno-sanitize-recover=all)

, := ,

clean:
	rm -rf build
